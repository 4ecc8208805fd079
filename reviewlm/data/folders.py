"""Many files as one source: the members of an archive, and collections with a file for each review."""

import itertools
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import regex

from reviewlm.data import files
from reviewlm.data.files import File
from reviewlm.errors import InputError

LOOKED_AT = 100  # files of a collection, and lines of a list
_LINK_OR_NUMBER = regex.compile(r"\s*(?:https?://\S+|[-+\d.,eE]*)\s*")


def on_disk(path: Path, encoding: str = "") -> File:
    return File(path.name, path.stat().st_size, lambda: path.open("rb"), PurePosixPath(path.absolute()), encoding)


def members(archive: File, opened: ExitStack) -> list[File]:
    """All its files, which can be read while `opened` is. None is written out under its own name."""
    stream = opened.enter_context(archive.open())
    found: list[tuple[str, int, int, Any]]  # name, size as stored and unpacked, opener
    if archive.kind == ".zip":
        zipped = opened.enter_context(zipfile.ZipFile(stream))
        infos = [info for info in zipped.infolist() if not info.is_dir()]
        found = [(info.filename, info.compress_size, info.file_size, partial(zipped.open, info)) for info in infos]
    else:  # a compressed stream can go back only by starting over
        shutil.copyfileobj(stream, plain := opened.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
        plain.seek(0)
        tarred = opened.enter_context(tarfile.open(fileobj=plain, mode="r:"))  # noqa: SIM115
        found = [(one.name, one.size, one.size, partial(tarred.extractfile, one)) for one in tarred if one.isfile()]
    archive.check_size(sum(unpacked for name, _, unpacked, _ in found if files.is_data(name)))
    if not any(files.is_data(name) and files.kind(name) not in files.ARCHIVES for name, *_ in found):
        raise InputError(f"{archive.name} holds no file of reviews. {files.FORMATS}.")
    return [
        File(f"{archive.name}/{name}", size, opener, PurePosixPath(name), archive.given_encoding)
        for name, size, _, opener in sorted(found, key=lambda member: member[0])
    ]


def with_one_review_each(found: Sequence[File]) -> list[File]:
    """The deepest text files, if each has one line; or if each folder has very many, which outnumber their lines."""
    texts = [file for file in found if file.kind == ".txt"]
    depth = max((len(file.place.parts) for file in texts), default=0)
    texts = [file for file in texts if len(file.place.parts) == depth]
    parents = len({file.place.parent for file in texts})
    if len(texts) < (2 if parents > 1 else LOOKED_AT):  # a few give the same when they are read by line
        return []
    most = len(texts) // parents if parents > 1 and len(texts) >= parents * LOOKED_AT else 1
    sample = texts[:: 1 + len(texts) // LOOKED_AT]
    return texts if all(len(_filled_lines(file.checked(), most + 1)) <= most for file in sample) else []


def is_a_list(file: File) -> bool:
    """Of links or numbers, as such a collection has beside its reviews."""
    return file.kind == ".txt" and all(map(_LINK_OR_NUMBER.fullmatch, _filled_lines(file.checked(), LOOKED_AT)))


def as_records(texts: Sequence[File], text_column: str) -> Iterator[dict[str, str]]:
    """Where they lie in several folders, those and the files' names are columns."""
    parents = {file.place.parent.parts for file in texts}
    shared = len(list(itertools.takewhile(lambda names: len(set(names)) == 1, zip(*parents, strict=True))))
    for file in texts:
        place = {"folder": "/".join(file.place.parts[shared:-1]), "file": file.place.name} if len(parents) > 1 else {}
        yield place | {text_column or "text": "".join(file.checked().lines()).rstrip("\r\n")}


def _filled_lines(file: File, most: int) -> list[str]:
    return list(itertools.islice(filter(str.strip, file.lines()), most))
