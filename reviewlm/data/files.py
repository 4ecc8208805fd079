"""A file, plain or compressed, as a stream of bytes or of lines."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import IO, Any

import chardet

from reviewlm.errors import InputError

MAX_BYTES = 2**38  # of one file, unpacked
SMALL, MAX_PACKING = 2**26, 200  # past the first, a file may unpack to this many times its size; reviews reach 10
MAX_LINE = 10_000_000  # characters
ENCODING_SEARCH = 2**26  # bytes, at the top of a file, that decide its encoding
# Among more code pages than these, a few reviews are too little to choose.
ENCODINGS: tuple[str, ...] = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32")
ENCODINGS += ("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp932", "gb18030", "cp949")
COMPRESSIONS: dict[str, Callable[[IO[bytes]], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
WORKBOOKS, ARCHIVES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), (".zip", ".tar")
JSON = (".json", ".jsonl", ".ndjson")
KINDS = (".csv", ".tsv", ".parquet", ".txt", *JSON, *WORKBOOKS, *ARCHIVES)
_OTHERS = (".xls", ".xlsm", ".xlsb", ".ods", ".tar", ".bz2", ".xz")
FORMATS = "Give CSV, TSV, JSON, Parquet, a workbook or a .txt with one review a line; plain, compressed or archived"


@dataclass(frozen=True)
class File:
    name: str
    size: int  # as stored
    opener: Callable[[], IO[bytes]]
    place: PurePosixPath  # with its folders
    given_encoding: str = ""

    @property
    def kind(self) -> str:
        return kind(self.name)

    @contextmanager
    def open(self) -> Iterator[Any]:
        with reading(self.name), self.opener() as stream:
            suffix = PurePosixPath(_spelt_out(self.name)).suffix
            yield COMPRESSIONS[suffix](stream) if suffix in COMPRESSIONS else stream

    def checked(self) -> "File":
        """Unpacking alone is quick, so a file past the limits is refused before any of it is parsed."""
        self.check_size(self.size)
        if _spelt_out(self.name).endswith(tuple(COMPRESSIONS)):
            with self.open() as stream:
                while stream.read(2**22):
                    self.check_size(stream.tell())
        return self

    @cached_property
    def encoding(self) -> str:
        if self.given_encoding:
            return self.given_encoding
        with self.open() as stream:
            top = stream.read(ENCODING_SEARCH)
        guess = chardet.detect(top, max_bytes=ENCODING_SEARCH, include_encodings=ENCODINGS, no_match_encoding="utf-8")
        return (guess["encoding"] or "ascii").lower().replace("ascii", "utf-8").removesuffix("-sig")

    def pieces(self) -> Iterator[str]:
        """Its lines, each with its ending. One that is over the limit comes in several pieces."""
        with self.open() as stream:
            text, line = io.TextIOWrapper(stream, self.encoding, newline=""), 0
            try:
                while piece := text.readline(MAX_LINE + 1):
                    if not line and ("\0" in piece[:1_000] or piece.startswith("%PDF")):
                        raise InputError(f"{self.name} is not a text file. {FORMATS}; or set its encoding.")
                    yield (piece if line else piece.removeprefix("\ufeff")).replace("\0", " ")
                    line += 1
            except UnicodeError as error:
                line += 1 + getattr(error, "object", b"")[: getattr(error, "start", 0)].count(b"\n")
                raise InputError(
                    f"Line {line} of {self.name} is not {self.encoding} text. Mend it, or name the file's code page, "
                    "as in encoding=cp1251."
                ) from None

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


def is_data(name: str) -> bool:
    """Whether a file in a folder or an archive is to be read."""
    return kind(name) in KINDS and not is_clutter(name)


def chosen(names: Iterable[str]) -> set[str]:
    """The data of a folder or an archive. Beside the usual formats, one of the others is as a rule their source."""
    data = set(filter(is_data, names))
    return {name for name in data if not _spelt_out(name).endswith(_OTHERS) and kind(name) not in _OTHERS} or data


def is_clutter(name: str) -> bool:
    """Hidden files, Excel's lock files, a README or a licence."""
    last = PurePosixPath(name.lower()).name
    return last.startswith((".", "~$")) or last.partition(".")[0] in ("readme", "license", "licence")


def kind(name: str) -> str:
    """Its ending, less that of any compression."""
    path = PurePosixPath(_spelt_out(name))
    return PurePosixPath(path.stem).suffix if path.suffix in COMPRESSIONS else path.suffix


@contextmanager
def reading(name: str) -> Iterator[None]:
    damaged = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
    try:
        yield
    except (OSError, RuntimeError, *damaged) as error:  # the second for a password
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"Cannot read {name}: {cause}. Check the file, or fetch it again.") from None


def _spelt_out(name: str) -> str:
    return name.lower()[:-4] + ".tar.gz" if name.lower().endswith(".tgz") else name.lower()
