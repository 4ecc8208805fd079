"""A file, plain, gzipped or in a zip archive, as a stream of bytes or of lines."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from bs4 import UnicodeDammit

from reviewlm.errors import InputError

MAX_BYTES = 2**38  # of one file, unpacked
SMALL, MAX_PACKING = 2**26, 200  # past the first, a file may unpack to this many times its size; reviews reach 10
MAX_LINE = 10_000_000  # characters
ENCODING_SEARCH = 2**26  # bytes, at the top of a file, that decide its encoding
KINDS = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".txt", ".zip")
FORMATS = "Give CSV, TSV, JSON, Parquet, xlsx or a .txt with one review a line; plain, gzipped or zipped"


@dataclass(frozen=True)
class File:
    name: str
    size: int  # as stored
    opener: Callable[[], IO[bytes]]

    @property
    def kind(self) -> str:
        return _kind(self.name)

    @contextmanager
    def open(self) -> Iterator[Any]:
        with _reading(self.name), self.opener() as stream:
            yield gzip.GzipFile(fileobj=stream, mode="rb") if self.name.lower().endswith(".gz") else stream

    @cached_property
    def encoding(self) -> str:
        with self.open() as stream:
            top = stream.read(ENCODING_SEARCH)
        if not (end := len(top)):
            return "utf-8"
        while len(top) == ENCODING_SEARCH and end and (end % 2 or top[end - 1] > 127):  # in the middle of a character
            end -= 1
        decoded = UnicodeDammit(top[:end], user_encodings=["utf-8", "windows-1252"])
        if "\0" in (decoded.unicode_markup or "")[:1_000].partition("\n")[0] or top.startswith(b"%PDF"):
            raise InputError(f"{self.name} is not a text file. {FORMATS}.")
        return decoded.original_encoding or "utf-8"

    def pieces(self) -> Iterator[str]:
        """Its lines, each with its ending. One that is over the limit comes in several pieces."""
        with self.open() as stream:
            text, unpacked = io.TextIOWrapper(stream, self.encoding, newline=""), 0
            try:
                while piece := text.readline(MAX_LINE + 1):
                    piece = piece if unpacked else piece.removeprefix("\ufeff")
                    if (unpacked := unpacked + len(piece)) > SMALL:
                        self.check_size(unpacked)
                    yield piece.replace("\0", " ")
            except UnicodeDecodeError:
                raise InputError(f"{self.name} is not {self.encoding} text throughout. Save it as UTF-8.") from None

    def lines(self) -> Iterator[str]:
        for line in self.pieces():
            if len(line) > MAX_LINE:
                raise InputError(f"{self.name} has a line of more than {MAX_LINE:,} characters. {FORMATS}.")
            yield line

    def check_size(self, unpacked: int) -> None:
        if unpacked > MAX_BYTES:
            raise InputError(f"{self.name} holds more than {MAX_BYTES // 2**30} GB. Give a part of it.")
        if unpacked > max(SMALL, MAX_PACKING * self.size):
            raise InputError(
                f"{self.name} unpacks to more than {MAX_PACKING} times its size, which reviews do not. "
                "If you trust it, give it unpacked."
            )


def within(path: Path) -> Iterator[File]:
    """The file itself, or the data files in it if it is a zip archive."""
    whole = File(path.name, path.stat().st_size, lambda: path.open("rb"))
    whole.check_size(whole.size)
    if whole.kind != ".zip":
        yield whole
        return
    with whole.open() as stream, zipfile.ZipFile(stream) as archive:
        members = [info for info in archive.infolist() if is_data(info.filename) and _kind(info.filename) != ".zip"]
        if not members:
            raise InputError(f"{path.name} holds no file of reviews. {FORMATS}.")
        whole.check_size(sum(info.file_size for info in members))
        for info in sorted(members, key=lambda info: info.filename):
            yield File(f"{path.name}/{info.filename}", info.compress_size, partial(archive.open, info))


def is_data(name: str) -> bool:
    """Whether a file in a folder or an archive is to be read."""
    return _kind(name) in KINDS and not is_clutter(name)


def is_clutter(name: str) -> bool:
    """Hidden files, Excel's lock files, a README or a licence."""
    last = PurePosixPath(name.lower()).name
    return last.startswith((".", "~$")) or last.partition(".")[0] in ("readme", "license", "licence")


def _kind(name: str) -> str:
    return PurePosixPath(name.lower().removesuffix(".gz")).suffix


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError) as error:  # the last for a password
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"Cannot read {name}: {cause}. Check the file, or fetch it again.") from None
