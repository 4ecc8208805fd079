"""The exceptions that users are meant to see."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

MAX_LENGTH = 1_000_000  # characters of one review


class InputError(ValueError):
    """A wrong call or a bad file. Its message is one line that names the cause and the remedy."""


class NotebookError(RuntimeError):
    """A notebook of the report failed for a reason that nobody foresaw."""


def strings(given: Any, purpose: str, blank: Callable[[Any], Any] | None = None) -> list[str]:
    """An argument that is one string or many, as a list. An item that is `blank` counts as an empty string."""
    if hasattr(given, "columns"):
        raise InputError(f"Cannot use a table as {purpose}. Give one of its columns, such as table['text'].")
    if isinstance(given, Mapping):
        raise InputError(f"Cannot use a dict as {purpose}. Give a string or a list, such as its values.")
    texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
    texts = ["" if blank and blank(text) is True else text for text in texts]
    if wrong := [text for text in texts if not isinstance(text, str)]:
        raise InputError(f"Cannot use {wrong[0]!r:.40} as {purpose}. Give only strings.")
    if long := next((text for text in texts if len(text) > MAX_LENGTH), ""):
        raise InputError(f"The text {long[:40]!a}... has more than {MAX_LENGTH:,} characters. Give a part of it.")
    return list(map(whole_characters, texts))


def whole_characters(text: str) -> str:
    """JSON and Python can spell half of an emoji, which is not text."""
    return text.encode(errors="ignore").decode()
