"""From the setting `data` to files on disk."""

import glob
import hashlib
import shlex
import zipfile
from contextlib import suppress
from pathlib import Path

from reviewlm.corpus import files, named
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
            if not (inside := [file for file in sorted(path.iterdir()) if file.is_file() and files.is_data(file.name)]):
                raise InputError(f"The folder {path} has no file of reviews directly in it. {files.FORMATS}.")
            found += inside
        elif path.is_file():
            found.append(path)
        else:
            raise InputError(f"{source} is a pipe or a device, which can be read only once. Save it as a file first.")
    return found


def passed_over(source: str) -> list[str]:
    """What its folders and archives hold that is not read."""
    names = [file.name for path in _matches(source) if path.is_dir() for file in sorted(path.iterdir())]
    for path in locate(source):
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                names += [info.filename for info in archive.infolist() if not info.is_dir()]
    return [name for name in names if not files.is_data(name) and not files.is_clutter(name)]


def checksum(source: str) -> str:
    """The SHA-256 of its file, or of the digests of its several files."""
    digests = []
    for path in (path for part in split(source) for path in locate(part)):
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").digest())
    return (digests[0] if len(digests) == 1 else hashlib.sha256(b"".join(digests)).digest()).hex()


def _matches(source: str) -> list[Path]:
    with suppress(OSError, ValueError, RuntimeError):  # what is too long or too odd to be a path
        if source and (path := Path(source).expanduser()).exists():
            return [path]
        if "*" in source:
            return sorted(map(Path, glob.glob(str(path))))  # noqa: PTH207, since Path.glob takes no absolute pattern
    return []
