"""From the setting `data` to files on disk."""

import glob
import hashlib
import shlex
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

from reviewlm.data import files, folders, named
from reviewlm.errors import InputError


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
    found = []
    for path in matches:
        if path.is_dir():
            found += _in_folder(path)
        elif path.is_file():
            found.append(path)
        else:
            raise InputError(f"{source} is a pipe or a device, which can be read only once. Save it as a file first.")
    return found


def passed_over(source: str, paths: list[Path]) -> list[str]:
    """What its folders hold that is neither among `paths` nor leads to one."""
    used = {*paths, *(parent for folder in {path.parent for path in paths} for parent in folder.parents)}
    used |= {path.parent for path in paths}
    return [
        file.name for path in _matches(source) if path.is_dir() for file in sorted(path.iterdir()) if file not in used
    ]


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


def _in_folder(folder: Path) -> list[Path]:
    """Its own files; or, if those hold no reviews, a file for each review in its subfolders."""
    own = [folder / name for name in sorted(files.chosen(path.name for path in folder.iterdir() if path.is_file()))]
    lines_of = partial(folders.on_disk, encoding="latin-1")  # whatever the true one is, it finds the lines
    if any(map(Path.is_dir, folder.iterdir())) and all(folders.is_a_list(lines_of(path)) for path in own):
        below = [path for path in sorted(folder.glob("[!.]*/**/*.[tT][xX][tT]")) if files.is_data(path.name)]
        texts = {file.place for file in folders.with_one_review_each(list(map(lines_of, below)))}
        own += [path for path in below if PurePosixPath(path.absolute()) in texts]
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
