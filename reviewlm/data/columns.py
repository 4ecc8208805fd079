"""Finding a column by its name: the reviews, the rating, the date and the product, or one that a setting names."""

import difflib
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence

import pandas as pd
import regex

from reviewlm.errors import InputError

MAX_COLUMNS = 10_000
OURS = ("text", "split", "cluster")  # the columns that a run fills itself
SPLITS = ("train", "validation", "test")
ROLES = ("rating", "date", "product")
# A name in the first set wins over one in the second, which shops also use for a review's title.
_TEXT_NAMES = (
    "text reviewtext reviewstext reviewbody reviewcontent reviewdescription reviewfull verifiedreviews "
    "translatedreview commenttext commentcontent reviewcomment reviewcommentmessage bewertungstext текст",
    "review reviews customerreview body content comment comments feedback customerfeedback sentence "
    "kommentar rezension отзыв",
)
# Each from the likeliest down.
_NAMES = (
    "product productname producttitle item itemname itemtitle app appname business businessname hotel hotelname "
    "place placename restaurant restaurantname listingname booktitle movietitle produkt produktname producto produit"
)
_USUAL = {
    "rating": "rating stars starrating overall overallrating score star ratings ratingvalue ratingratingvalue "
    "ratingscore numberofstars imrating imratinglabel nps npsscore bewertung sterne note puntuación valoración "
    "calificación estrellas valutazione voto nota ocena оценка рейтинг votedup recommended sentiment",
    "date": "date datetime datetimeutc unixreviewtime time timestamp createdat created datecreated createdon "
    "createtime createdtime creationdate createddate publishedat publishedatdate publisheddate datespublisheddate "
    "datepublished published postedat postedon posted dateposted posteddate postdate submittedat submitted "
    "submitteddate datesubmitted submissiondate submissiontime submitdate submitdateandtime submitmillissinceepoch "
    "reviewedat reviewedon dateofreview timestampcreated at datum bewertungsdatum fecha data дата updatedlabel month",
    "id": "productid itemid parentasin asin asins sku productsku producthandle productcode businessid placeid hotelid "
    "restaurantid listingid appid packagename bookid movieid artikelnummer",
    "name": f"{_NAMES} name",
    "product": f"{_NAMES} name model variation category productcategory categories brand",
}
VOTES = ("score", "ratings", "note")  # above 10, these may count something instead
# With "review" in front, a rating or a date is the review's own, where the bare name may be the shop's or a crawler's.
_FRONTS = ("review", "reviews", "", "user", "customer", "reviewer", "my")
_REVIEWERS = ("username", "reviewername", "author", "authorname", "authortitle", "customername", "nickname")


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
    remedy = f"Name the right one with the setting {setting}=NAME"
    if found:
        raise InputError(f"{file} has several columns that could hold the reviews: {listed(found)}. {remedy}.")
    if wanted and not is_position(wanted) and (near := _nearest(names, wanted)):
        guess = f"{setting}={shlex.quote(near)}"
        raise InputError(f"{file} has no column {wanted!r}. Did you mean {guess}? It has {listed(names)}.")
    missing = f"column {wanted!r}" if wanted else "text column"
    or_else = ", or with its number if there is no header" if setting == "text_column" else ""
    raise InputError(f"{file} has no {missing} among {listed(names) or 'its others'}. {remedy}{or_else}.")


def among_others(reviews: pd.DataFrame, wanted: str, setting: str) -> str:
    """One of the user's own columns in a table of reviews."""
    return choose([name for name in reviews if name not in OURS], wanted, setting=setting, file="The data")


def usual(names: Iterable[str], role: str) -> list[str]:
    """Those of `names` that suit the role. A column that is called just name is the reviewer's, unless another is."""
    by_plain = {plain(regex.sub(r"\(.*\)$", "", name)): name for name in reversed(list(names))}
    if not any(name.endswith(_REVIEWERS) for name in by_plain):
        by_plain.pop("name", None)
    fronts = _FRONTS if role in ("rating", "date") else ("", "review", "reviews")
    sought = (front + name for name in _USUAL[role].split() for front in fronts if name != "name" or not front)
    return list(dict.fromkeys(by_plain[name] for name in sought if name in by_plain))


def meant(names: Iterable[str], wanted: str) -> str:
    """`wanted`; but the words rating, date and product stand for the column with the likeliest of the usual names."""
    names, role = list(names), wanted.lower()
    if role not in ROLES:
        return wanted
    return next(iter(usual(names, role) + usual(names, "id") * (role == "product")), wanted)


def cells(table: pd.DataFrame, name: str) -> pd.Series:
    """Empty ones if the table lacks the column, as a later block of JSON may."""
    return table[name] if name in table else pd.Series(None, table.index, "string", name)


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


def _nearest(names: Sequence[str], wanted: str) -> str:
    """As reviews.rating is to rating; or else the name that is spelt most like it."""
    by_plain, sought = {plain(name): name for name in names if name.strip()}, plain(wanted)
    alike = [name for name in by_plain if name and (name.endswith(sought) or sought.endswith(name))]
    near = difflib.get_close_matches(sought, alike or by_plain, 1, 0 if alike else 0.75)
    return by_plain[near[0]] if near else ""


def plain(name: str) -> str:
    return regex.sub(r"[\s_.:*-]+", "", name).casefold()


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40] + "…" * (len(name) > 40)) for name in names[:20]) + ", ..." * (len(names) > 20)
