"""The exceptions that users are meant to see."""

from collections.abc import Iterable


class InputError(ValueError):
    """A wrong call or a bad file. Its message is one line that names the cause and the remedy."""


class NotebookError(RuntimeError):
    """A notebook of the report failed for a reason that nobody foresaw."""


def strings(given: str | Iterable[str], purpose: str) -> list[str]:
    """An argument that is one string or many, as a list."""
    if hasattr(given, "columns"):
        raise InputError(f"Cannot use a table as {purpose}. Give one of its columns, such as table['text'].")
    texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
    if wrong := [text for text in texts if not isinstance(text, str)]:
        raise InputError(f"Cannot use {wrong[0]!r:.40} as {purpose}. Give only strings.")
    return texts
