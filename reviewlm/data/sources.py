"""From the setting `data` to files, and which of those in a folder or an archive hold reviews."""

import glob
import hashlib
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import regex

from reviewlm.data import files, named
from reviewlm.data.files import File
from reviewlm.errors import InputError

LOOKED_AT = 100  # files of a collection, and lines of a list
_LINK_OR_NUMBER = regex.compile(r"\s*(?:https?://\S+|[-+\d.,eE]*)\s*")
_UNUSUAL = {".xls", ".xlsm", ".xlsb", ".ods", ".tar", ".bz2", ".xz"}


def split(source: str) -> list[str]:
    """`make report DATA="a.csv b.csv"` gives several sources as one. A path that exists is never split."""
    with suppress(ValueError):  # a quote mark that is not closed
        if not _matches(source) and any(map(exists, parts := shlex.split(source))):
            return parts
    return [source]


def exists(source: str) -> bool:
    return named.is_name(source) or bool(_matches(source))


def locate(source: str) -> list[Path]:
    """The files behind a path, a folder, a pattern or the name of a corpus."""
    if named.is_name(source):
        return named.locate(source)
    if not (matches := _matches(source)):
        raise InputError(f"There is no file {source}. Give a file or a folder of reviews, or movies, amazon or sst2.")
    if not all(path.is_file() or path.is_dir() for path in matches):
        raise InputError(f"{source} is a pipe or a device, which can be read only once. Save it as a file first.")
    return [file for path in matches for file in (_in_folder(path) if path.is_dir() else [path])]


def passed_over(source: str, paths: list[Path]) -> list[str]:
    """What its folders hold that is neither among `paths` nor leads to one."""
    used = {*paths, *(parent for path in paths for parent in path.parents)}
    folders = filter(Path.is_dir, _matches(source))
    return [file.name for folder in folders for file in sorted(folder.iterdir()) if file not in used]


def identity(source: str) -> list[str]:
    """All that decides which reviews it gives. A file's name and place do not, but its format and its subfolder do."""
    paths = [path for part in split(source) for path in locate(part)]
    parents = [path.parent.name for path in paths] if len({path.parent for path in paths}) > 1 else []
    return [checksum(source), named.MOVIES.get(source) or "", *(files.kind(path.name) for path in paths), *parents]


def checksum(source: str) -> str:
    """The SHA-256 of its file, or of the digests of its several files."""
    digests = []
    for path in (path for part in split(source) for path in locate(part)):
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").digest())
    return (digests[0] if len(digests) == 1 else hashlib.sha256(b"".join(digests)).digest()).hex()


def chosen(names: Iterable[str]) -> set[str]:
    """The data of a folder or an archive. Beside the usual formats, one of the others is as a rule their source."""
    data = set(filter(files.is_data, names))
    return {name for name in data if _UNUSUAL.isdisjoint(files.endings(name))} or data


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
    return texts if all(len(file.checked().top(most + 1)) <= most for file in sample) else []


def is_a_list(file: File) -> bool:
    """Of links or numbers, as such a collection has beside its reviews."""
    return file.kind == ".txt" and all(map(_LINK_OR_NUMBER.fullmatch, file.checked().top(LOOKED_AT).values()))


def _in_folder(folder: Path) -> list[Path]:
    """Its own files; or, if those hold no reviews, a file for each review in its subfolders."""
    own = [folder / name for name in sorted(chosen(path.name for path in folder.iterdir() if path.is_file()))]
    # Whatever the true encoding is, Latin-1 finds the lines.
    if any(map(Path.is_dir, folder.iterdir())) and all(is_a_list(File.at(path, "latin-1")) for path in own):
        below = [path for path in sorted(folder.glob("[!.]*/**/*.[tT][xX][tT]")) if files.is_data(path.name)]
        texts = {file.place for file in with_one_review_each([File.at(path, "latin-1") for path in below])}
        own += [path for path in below if path.absolute() in texts]
    if not own:
        raise InputError(f"The folder {folder} has no file of reviews directly in it. {files.FORMATS}.")
    return own


def _matches(source: str) -> list[Path]:
    with suppress(OSError, ValueError, RuntimeError):  # what is too long or too odd to be a path
        if source and (path := Path(source).expanduser()).exists():
            return [path]
        if "*" in source:
            return sorted(map(Path, glob.glob(str(path))))  # noqa: PTH207, since Path.glob takes no absolute pattern
    return []
