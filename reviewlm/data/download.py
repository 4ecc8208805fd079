"""Fetching a corpus once, into the user's cache folder."""

import hashlib
import logging
import sys
import time
from pathlib import Path
from typing import Any

import pooch
import requests
from tqdm import tqdm

from reviewlm.errors import InputError

ATTEMPTS, PAUSE = 5, 1.0  # in a row that bring no byte, and the seconds between them
_OPENINGS = (b"\x1f\x8b", b"PK")  # every corpus is gzipped or zipped


def fetch(url: str, checksum: str | None = None, unpack: Any = None) -> Any:
    """What `pooch.retrieve` gives: the file's path, or those that `unpack` made."""
    pooch.get_logger().setLevel(logging.WARNING)
    path = Path(pooch.os_cache("reviewlm"), url.rpartition("/")[2])
    if path.exists() and not _is_packed(path):
        path.unlink()
    try:
        return pooch.retrieve(url, checksum, path.name, path.parent, unpack, _download)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        raise _failure(
            url, status or type(error).__name__ if isinstance(error, OSError) else "its checksum is wrong"
        ) from None


def _download(url: str, target: str, _: Any) -> None:
    """What has arrived is kept under a name for that version of the file, and the next attempt asks for the rest."""
    part, failures = Path(), 0
    while True:
        before = _size(part)
        try:
            with _get(url, 0) as whole:
                version = str([url, *map(whole.headers.get, ("ETag", "Last-Modified", "Content-Length"))])
                part = Path(target).with_name(f"{hashlib.sha256(version.encode()).hexdigest()[:16]}.part")
                before = _size(part)
                _save(_get(url, before - 1) if before > 1 else whole, part)
            break
        except requests.RequestException as error:
            failures = 0 if _size(part) > before else failures + 1
            if failures == ATTEMPTS or (error.response is not None and error.response.status_code < 500):
                raise
            time.sleep(PAUSE * failures)
    if not _is_packed(part):
        part.unlink()
        raise _failure(url, "it gave a web page, or something else that is no corpus")
    part.replace(target)


def _get(url: str, start: int) -> requests.Response:
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    response = requests.get(url, headers=headers, stream=True, timeout=30)
    response.raise_for_status()
    return response


def _save(response: requests.Response, part: Path) -> None:
    """The rest was asked for from the last byte on, so that there always is one. A server may send all instead."""
    start = _size(part) - 1 if response.status_code == requests.codes.partial_content else 0
    total, quiet = start + int(response.headers.get("Content-Length", 0)), not sys.stderr.isatty()
    with response, part.open("ab") as file, tqdm(initial=start, total=total, unit_scale=True, disable=quiet) as bar:
        file.truncate(start)
        for chunk in response.iter_content(2**16):
            bar.update(file.write(chunk))


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def _is_packed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) in _OPENINGS


def _failure(url: str, cause: object) -> InputError:
    return InputError(f"Cannot fetch {url} ({cause}). Check the name, try again, or fetch it yourself and give that.")
