"""Download the public samples that corpus/public.yaml lists. Their bytes are not ours to ship."""

import hashlib
import http.client
import re
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from anefw.bundled import bundled_folder
from anefw.document import DocumentError, Place, Problem, read_document
from anefw.errors import AnefwError, describe_failure
from anefw.files.receipts import file_digest
from anefw.files.writing import refuse_loss, write_file

_SECONDS = 30
_MAX_BYTES = 256 << 20


@dataclass(kw_only=True)
class Sample:
    place: Place
    file: str
    url: str
    sha256: str
    licence: str


@dataclass(kw_only=True)
class _SampleList:
    samples: tuple[Sample, ...]


def read_samples(path: Path | None = None) -> tuple[Sample, ...]:
    samples = read_document(path or bundled_folder("corpus") / "public.yaml", _SampleList).samples
    for sample in samples:
        for is_sound, message in (
            (
                re.fullmatch(r"\w[\w. -]*(/\w[\w. -]*)*", sample.file),
                "`file` is a plain name inside the folder",
            ),
            (sample.url.startswith(("https://", "http://")), "`url` starts with https:// or http://"),
            (re.fullmatch(r"[0-9a-fA-F]{64}", sample.sha256), "`sha256` is 64 hex digits"),
        ):
            if not is_sound:
                raise DocumentError([Problem(sample.place, message)])
    return samples


def fetch_sample(sample: Sample, folder: Path) -> bool:
    """Return whether a download was needed. Bytes with another hash are never kept."""
    target = folder / sample.file
    wanted = sample.sha256.lower()
    try:
        if target.is_file() and file_digest(target) == wanted:
            return False
        refuse_loss(target)
        with urllib.request.urlopen(sample.url, timeout=_SECONDS) as response:
            data = response.read(_MAX_BYTES)
        if (found := hashlib.sha256(data).hexdigest()) != wanted:
            raise AnefwError(f"{sample.url} has the hash {found}, not {wanted}")
        write_file(target, data, is_copy=True, parents=True)
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = describe_failure(error) if getattr(error, "strerror", None) else str(error)
        raise AnefwError(f"{sample.url}: {cause}") from None
    return True
