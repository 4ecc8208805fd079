"""The names that exports give to the columns of the rating, the date and the product."""

from collections.abc import Iterable

import regex

from reviewlm.data import columns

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


def usual(names: Iterable[str], role: str) -> list[str]:
    """Those of `names` that suit the role. A column that is called just name is the reviewer's, unless another is."""
    by_plain = {columns.plain(regex.sub(r"\(.*\)$", "", name)): name for name in reversed(list(names))}
    if not any(name.endswith(_REVIEWERS) for name in by_plain):
        by_plain.pop("name", None)
    fronts = _FRONTS if role in ("rating", "date") else ("", "review", "reviews")
    plain = (front + name for name in _USUAL[role].split() for front in fronts if name != "name" or not front)
    return list(dict.fromkeys(by_plain[name] for name in plain if name in by_plain))


def meant(names: Iterable[str], wanted: str) -> str:
    """`wanted`; but the words rating, date and product stand for the column with the likeliest of the usual names."""
    names, role = list(names), wanted.lower()
    if role not in ("rating", "date", "product"):
        return wanted
    return next(iter(usual(names, role) + usual(names, "id") * (role == "product")), wanted)
