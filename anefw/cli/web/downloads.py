"""A CSV file is whole, or it is an error."""

from collections.abc import Awaitable, Callable
from tempfile import TemporaryFile
from typing import Any
from urllib.parse import unquote_to_bytes

from datasette.utils.asgi import Response

from anefw.text import printable

Send = Callable[[Any], Awaitable[None]]

_PAGING = (b"_next", b"_size", b"_stream")
_CHUNK_BYTES = 1 << 20


class DownloadFailed(BaseException):
    """Datasette would catch an `Exception`, and write it into the file as if it were a row."""


def of_all_rows(query_string: bytes, *, is_view: bool) -> bytes:
    """Ask for a download from the first row to the last, whichever page the link was on."""
    kept = [part for part in query_string.split(b"&") if unquote_to_bytes(part.partition(b"=")[0]) not in _PAGING]
    kept.append(b"_dl=1")
    if is_view:
        kept += [b"_stream=on", b"_size=max"]
    return b"&".join(filter(None, kept))


async def send_whole(answer: Callable[[Send], Awaitable[None]], send: Send) -> None:
    """Hold an answer back until it is complete, since a status cannot be changed once it is sent."""
    start: dict[str, Any] = {}
    with TemporaryFile() as body:

        async def keep(message: Any) -> None:
            if message["type"] == "http.response.start":
                start.update(message)
                return
            try:
                body.write(message.get("body", b""))
            except OSError as error:
                raise DownloadFailed(f"its temporary file could not be written: {error.strerror}") from None

        try:
            await answer(keep)
        except DownloadFailed as failure:
            await Response.text(f"There is no CSV: {printable(str(failure))}\n", status=400).asgi_send(send)
            return
        # With the length, a client also notices a transfer that breaks off.
        await send(start | {"headers": [*start["headers"], (b"content-length", b"%d" % body.tell())]})
        body.seek(0)
        while chunk := body.read(_CHUNK_BYTES):
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body", "body": b""})
