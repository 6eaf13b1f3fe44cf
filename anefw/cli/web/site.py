"""Datasette, set up for one knowledge base."""

import re
import socket
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

import uvicorn
from datasette.app import Datasette
from datasette.utils.asgi import Response
from markupsafe import Markup, escape

from anefw.cli.web.database import Page, ServedDatabase, current_page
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
        datasette.jinja_env.globals["typed_sql"] = lambda: current_page.get().sql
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

    async def __call__(self, scope: Any, receive: Callable[[], Any], send: Callable[[Any], Awaitable[None]]) -> None:
        # A web page elsewhere could point a name of its own at this machine, and then read the answers.
        if not _LOCAL_HOST.fullmatch(dict(scope["headers"]).get(b"host", b"")):
            await Response.text("anefw answers only as 127.0.0.1 or localhost", status=403).asgi_send(send)
        elif scope["path"] == "/":
            await Response.redirect(self.home).asgi_send(send)
        else:
            name, dot, ending = scope["path"].removeprefix(f"{self.home}/").partition(".")
            is_named_query = name in self._queries
            typed = parse_qs(scope["query_string"].decode("latin-1")).get("sql", [""])[0]
            page = Page(not is_named_query and name != self.home, is_named_query, dot + ending, typed)
            current_page.set(page)
            if page.suffix == ".csv":  # It is a download, and a view's has all its pages.
                query = scope["query_string"] + b"&_dl=1"
                if page.is_view and b"_next=" not in scope["query_string"]:
                    query += b"&_stream=on"
                scope = scope | {"query_string": query}
            await self._app(scope, receive, send)


def _metadata(path: Path, views: dict[str, View], environment: Environment) -> dict[str, Any]:
    return {
        "title": printable(path.name),
        "tables": {
            view.name: {
                "plugin": view.plugin,
                "description_html": _with_code(view.description),
                "columns": {name: text for name, text in view.columns.items() if text},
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


def _with_code(text: str) -> Markup:
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))
