"""Sentences that state a run's results. Each notebook has a template in notebooks/findings, with a macro for each."""

import re
from collections.abc import Mapping
from typing import Any

import jinja2
import pandas as pd

from reviewlm.errors import InputError
from reviewlm.report.notebooks import NOTEBOOKS, read

_FOLDER = NOTEBOOKS / "findings"
_TEMPLATES = jinja2.Environment(loader=jinja2.FileSystemLoader(_FOLDER), undefined=jinja2.StrictUndefined)
_TEMPLATES.filters["f"] = lambda value, style=",": "–" if pd.isna(value) else format(value, style)
_TEMPLATES.filters["one_line"] = _one_line = lambda text: re.sub(r"[ \n]+", " ", text).strip()


def write(notebook: str, part: str, values: Mapping[str, Any]) -> str:
    """Plain text on one line, which whoever shows it escapes."""
    macros = _TEMPLATES.get_template(f"{notebook.partition('-')[0]}.jinja").make_module(dict(values))
    try:
        return _one_line(getattr(macros, part)())
    except jinja2.UndefinedError as error:  # whose traceback IPython cannot show
        raise InputError(f"The sentence {part} of {notebook} lacks a value: {error}.") from None


def source(notebook: str) -> list[str]:
    paths = [_FOLDER / f"{name}.jinja" for name in (notebook, "shared")]
    return [path.read_text(encoding="utf-8") for path in paths if path.exists()]


def our_words(notebook: str) -> set[str]:
    """The words in small letters of its sentences and captions. A Mr Plant among the reviews must not mask "plant"."""
    code = [cell.source for cell in read(notebook).cells if cell.cell_type == "code"]
    return set(re.findall(r"\b[a-z]+\b", " ".join([*source(notebook), *code])))
