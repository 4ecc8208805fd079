"""Which column holds the reviews, and what becomes of the others."""

import difflib
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence

import pandas as pd
import regex

from reviewlm.errors import InputError

MAX_COLUMNS = 10_000
# A name in the first set wins over one in the second, which shops also use for a review's title.
_TEXT_NAMES = (
    "text reviewtext reviewstext reviewbody reviewcontent reviewdescription reviewfull verifiedreviews "
    "translatedreview commenttext commentcontent reviewcomment reviewcommentmessage bewertungstext текст",
    "review reviews customerreview body content comment comments feedback customerfeedback sentence "
    "kommentar rezension отзыв",
)
_OWN_NAMES = ("text", "split", "cluster")
_NUMBER = r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{1,15})?"  # so a code such as 00123 stays text


def matching(names: Sequence[str], wanted: str) -> list[str]:
    """The names that equal `wanted` but for case and spacing; with no `wanted`, the usual names of a text column."""
    if wanted and wanted in names:
        return [wanted]
    wanted = f"column_{wanted}" if is_position(wanted) else wanted
    for accepted in [[plain(wanted)]] if wanted else map(str.split, _TEXT_NAMES):
        if found := [name for name in names if name and plain(name) in accepted]:
            return found
    return []


def is_position(wanted: str) -> bool:
    """A column that is given by its number is one of a table without a header."""
    return wanted.isascii() and wanted.isdigit()


def choose(names: Sequence[str], wanted: str, *, setting: str, file: str) -> str:
    """The one column that `matching` finds."""
    found = matching(names, wanted)
    if len(found) == 1:
        return found[0]
    if found:
        problem = f"has several columns that could hold the reviews: {listed(found)}"
    else:
        problem = f"has no {f'column {wanted!r}' if wanted else 'text column'} among {listed(names) or 'its others'}"
    if wanted and not found and (near := _nearest(names, wanted)):
        meant = f"{setting}={shlex.quote(near)}"
        raise InputError(f"{file} has no column {wanted!r}. Did you mean {meant}? It has {listed(names)}.")
    or_else = ", or with its number if there is no header" if setting == "text_column" and not found else ""
    raise InputError(f"{file} {problem}. Name the right one with the setting {setting}=NAME{or_else}.")


def among_others(reviews: pd.DataFrame, wanted: str, setting: str) -> str:
    """One of the user's own columns in a table of reviews."""
    return choose([name for name in reviews if name not in _OWN_NAMES], wanted, setting=setting, file="The data")


def check_count(count: int, file: str) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{file} has more than {MAX_COLUMNS:,} columns. Give it a row for each review, or fewer columns."
        )


def unique(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Column names with blanks filled in, and a number after any that is repeated or `taken`."""
    used, copies, result = set(taken), Counter[str](), []
    for position, name in enumerate(names, 1):
        stem = name = name.strip() or f"column_{position}"
        while name in used:
            copies[stem] += 1
            name = f"{stem}_{copies[stem] + 1}"
        used.add(name)
        result.append(name)
    return result


def others(table: pd.DataFrame, used: Iterable[str]) -> pd.DataFrame:
    """The user's remaining columns, under names that cannot clash with a run's own."""
    rest = table.drop(columns=list(used))
    return rest.set_axis(unique(rest.columns, taken=_OWN_NAMES), axis="columns")


def with_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Turn each of the user's columns that holds only plain numbers into a numeric one."""
    table = table.copy()
    for name in table.columns.difference(_OWN_NAMES):
        values = table[name].astype("string").str.strip().replace("", pd.NA)
        if values.notna().any() and values.dropna().str.fullmatch(_NUMBER).all():
            table[name] = pd.to_numeric(values)
    return table


def _nearest(names: Sequence[str], wanted: str) -> str:
    """As reviews.rating is to rating; or else the name that is spelt most like it."""
    by_plain, sought = {plain(name): name for name in names if name.strip()}, plain(wanted)
    if is_position(wanted):
        return ""
    alike = [name for name in by_plain if name and (name.endswith(sought) or sought.endswith(name))]
    near = difflib.get_close_matches(sought, alike or by_plain, 1, 0 if alike else 0.75)
    return by_plain[near[0]] if near else ""


def plain(name: str) -> str:
    return regex.sub(r"[\s_.:*-]+", "", name).casefold()


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40] + "…" * (len(name) > 40)) for name in names[:20]) + ", ..." * (len(names) > 20)
