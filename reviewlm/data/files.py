"""A file as a stream of bytes or of lines, whether it is plain, compressed or inside an archive."""

import bz2
import gzip
import io
import itertools
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePath
from typing import IO, Any

import chardet
from pyarrow import ArrowException
from python_calamine import CalamineError

from reviewlm.errors import InputError

SMALL, MAX_PACKING = 2**26, 200  # past the first, a file may unpack to this many times its size; reviews reach 10
MAX_LINE = 10_000_000  # characters
TOP = 30  # lines that show how a file is laid out; its header must be among them
ENCODING_SEARCH = 2**26  # bytes, at the top of a file, that decide its encoding
# Among more code pages than these, a few reviews are too little to choose.
ENCODINGS: tuple[str, ...] = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32")
ENCODINGS += ("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp932", "gb18030", "cp949")
COMPRESSIONS: dict[str, Callable[[IO[bytes]], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
WORKBOOKS, ARCHIVES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), (".zip", ".tar")
JSON = (".json", ".jsonl", ".ndjson")
KINDS = (".csv", ".tsv", ".parquet", ".txt", *JSON, *WORKBOOKS, *ARCHIVES)
FORMATS = "Give CSV, TSV, JSON, Parquet, a workbook or a .txt with one review a line; plain, compressed or archived"
_DAMAGED = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, ArrowException, CalamineError)


@dataclass(frozen=True)
class File:
    name: str
    size: int  # as stored
    opener: Callable[[], IO[bytes]]
    place: PurePath  # with its folders
    given_encoding: str = ""

    @classmethod
    def at(cls, path: Path, encoding: str = "") -> "File":
        return cls(path.name, path.stat().st_size, lambda: path.open("rb"), path.absolute(), encoding)

    @property
    def kind(self) -> str:
        return kind(self.name)

    @contextmanager
    def open(self) -> Iterator[Any]:
        """Unpacked. Whatever a parser finds damaged meanwhile becomes an error that names the file."""
        try:
            with self.opener() as stream:
                packing = endings(self.name)[1]
                yield COMPRESSIONS[packing](stream) if packing else stream
        except (OSError, RuntimeError, *_DAMAGED) as error:  # the second for a password
            cause = str(error).partition("\n")[0].rstrip(".")
            if "Cell limit" in cause:
                raise InputError(
                    f"A sheet of {self.name} spans more than 100 million cells. Delete any stray cell far from the "
                    "table, or save it as CSV."
                ) from None
            raise InputError(f"Cannot read {self.name}: {cause}. Check the file, or save or fetch it again.") from None

    def checked(self) -> "File":
        """Unpacking alone is quick, so a file past the limit is refused before any of it is parsed."""
        if endings(self.name)[1]:
            with self.open() as stream:
                while stream.read(2**22):
                    self.check_packing(stream.tell())
        return self

    def check_packing(self, unpacked: int) -> None:
        if unpacked > max(SMALL, MAX_PACKING * self.size):
            raise InputError(
                f"{self.name} unpacks to more than {MAX_PACKING} times its size, which reviews do not. "
                "If you trust it, give it unpacked."
            )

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

    def top(self, most: int = TOP) -> dict[int, str]:
        """Its first lines that are not blank, by their numbers."""
        return dict(itertools.islice(((n, line) for n, line in enumerate(self.lines()) if line.strip()), most))

    @contextmanager
    def members(self) -> Iterator[list["File"]]:
        """The files of an archive. None is written out under its own name."""
        found: list[tuple[str, int, int, Any]]  # name, size as stored and unpacked, opener
        with self.open() as stream, ExitStack() as opened:
            if self.kind == ".zip":
                zipped = opened.enter_context(zipfile.ZipFile(stream))
                infos = [one for one in zipped.infolist() if not one.is_dir()]
                found = [(one.filename, one.compress_size, one.file_size, partial(zipped.open, one)) for one in infos]
            else:  # a compressed stream can go back only by starting over
                shutil.copyfileobj(stream, plain := opened.enter_context(tempfile.TemporaryFile()))
                plain.seek(0)
                tar = opened.enter_context(tarfile.open(fileobj=plain, mode="r:"))
                found = [(one.name, one.size, one.size, partial(tar.extractfile, one)) for one in tar if one.isfile()]
            self.check_packing(sum(unpacked for name, _, unpacked, _ in found if is_data(name)))
            yield [
                File(f"{self.name}/{name}", size, opener, PurePath(name), self.given_encoding)
                for name, size, _, opener in sorted(found, key=lambda member: member[0])
            ]


def endings(name: str) -> tuple[str, str]:
    """That of its format, and that of its compression or ""."""
    path = PurePath(name.lower())
    if path.suffix == ".tgz":
        return ".tar", ".gz"
    return (PurePath(path.stem).suffix, path.suffix) if path.suffix in COMPRESSIONS else (path.suffix, "")


def kind(name: str) -> str:
    return endings(name)[0]


def is_data(name: str) -> bool:
    """Whether a file in a folder or an archive is to be read."""
    return kind(name) in KINDS and not is_clutter(name)


def is_clutter(name: str) -> bool:
    """Hidden files, Excel's lock files, a README or a licence."""
    last = PurePath(name.lower()).name
    return last.startswith((".", "~$")) or last.partition(".")[0] in ("readme", "license", "licence")
