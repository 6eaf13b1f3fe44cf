"""Datasette, set up for one knowledge base."""

import re
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

import uvicorn
from datasette.app import Datasette
from datasette.utils.asgi import Response
from markupsafe import Markup, escape

from anefw.cli.web import file_names
from anefw.cli.web.chip_names import CHIP_COLUMNS, sql_hints
from anefw.cli.web.database import ServedDatabase
from anefw.cli.web.downloads import Send, of_all_rows, send_whole
from anefw.cli.web.page import Page, current_page
from anefw.environment import Environment
from anefw.kb.connection import connect, database_errors
from anefw.kb.descriptions import View, describe_views
from anefw.kb.query import named_queries
from anefw.kb.upgrade import readable
from anefw.text import printable

_NAME = "kb"
"""Addresses are the same whatever the file is called."""
_LOCAL_HOST = re.compile(rb"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)


class Site:
    home = f"/{_NAME}"

    def __init__(self, path: Path, timeout: float, environment: Environment) -> None:
        with closing(connect(readable(path), writable=False)) as connection, database_errors(path):
            metadata = _metadata(path, describe_views(connection, environment), environment)
        limit = max(int(timeout * 1000), 1)
        datasette = Datasette(
            metadata={"databases": {_NAME: metadata}},
            template_dir=str(Path(__file__).parent / "templates"),
            settings={
                "sql_time_limit_ms": limit,
                "facet_time_limit_ms": limit,
                "suggest_facets": False,  # It would run the view again for each column.
                "default_cache_ttl": 0,  # A batch may be adding to the file.
                "max_csv_mb": 0,
            },
        )
        # With rich at hand, it prints pages of traceback for every mistyped address.
        vars(import_module("datasette.handle_exception"))["rich"] = None
        datasette.remove_database("_memory")
        datasette.jinja_env.filters["with_code"] = _with_code
        datasette.jinja_env.globals |= {
            "typed_sql": lambda: current_page.get().sql,
            "as_run": lambda query: current_page.get().rewritten.get(query["sql"], query),
            "sql_hints": partial(sql_hints, specs=environment.specs),
            "chip_columns": CHIP_COLUMNS,
        }
        self._database = datasette.add_database(ServedDatabase(datasette, path, environment), _NAME)
        self._queries = set(metadata["queries"])
        self._app = datasette.app()

    def run(self, listener: socket.socket) -> None:
        """Answer requests until the process is interrupted."""
        config = uvicorn.Config(
            self, log_level="critical", interface="asgi3", lifespan="off", ws="none", timeout_graceful_shutdown=1
        )
        try:
            with suppress(KeyboardInterrupt):
                uvicorn.Server(config).run([listener])
        finally:
            self._database.stop_queries()

    async def __call__(self, scope: Any, receive: Callable[[], Any], send: Send) -> None:
        # A web page elsewhere could point a name of its own at this machine, and then read the answers.
        if not _LOCAL_HOST.fullmatch(dict(scope["headers"]).get(b"host", b"")):
            await Response.text("anefw answers only as 127.0.0.1 or localhost", status=403).asgi_send(send)
        elif scope["path"] == "/":
            await Response.redirect(self.home).asgi_send(send)
        else:
            page = self._page(scope)
            current_page.set(page)
            if page.suffix == ".csv":
                query_string = of_all_rows(scope["query_string"], is_view=bool(page.view))
                await send_whole(partial(self._app, scope | {"query_string": query_string}, receive), send)
            else:
                await self._app(scope, receive, send)

    def _page(self, scope: Any) -> Page:
        name, dot, ending = scope["path"].removeprefix(f"{self.home}/").partition(".")
        is_named_query = name in self._queries
        return Page(
            view=None if is_named_query or name == self.home else name,
            is_named_query=is_named_query,
            suffix=dot + ending,
            sql=parse_qs(scope["query_string"].decode("latin-1")).get("sql", [""])[0],
        )


def _metadata(path: Path, views: dict[str, View], environment: Environment) -> dict[str, Any]:
    return {
        "title": printable(path.name),
        "tables": {
            view.name: {
                "plugin": view.plugin,
                "description_html": _with_code(view.description),
                "columns": _described_columns(view),
            }
            for view in views.values()
        },
        # Views and queries share Datasette's addresses.
        "queries": {
            f"{name}-query" if name in views else name: {
                "title": name,
                "description": query.description,
                "sql": query.sql,
                "params": query.parameters,
                "hide_sql": True,
            }
            for name, query in sorted(named_queries(environment).items())
        },
    }


def _described_columns(view: View) -> dict[str, str]:
    added = {file_names.COLUMN: file_names.MEANING} if file_names.lacks_file_name(view.columns) else {}
    return added | {name: text for name, text in view.columns.items() if text}


def _with_code(text: str) -> Markup:
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))
