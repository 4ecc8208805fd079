"""Which product each review is about."""

import pandas as pd

from reviewlm.data import values


def labelled(ids: pd.Series, names: pd.Series) -> pd.Series:
    """One label for each id: its commonest name, with the id added where another has that name too.

    An id without a name is its own label, and a row without an id goes by its name. With neither, it is "".
    """
    rows = pd.DataFrame({"id": values.labels(ids), "name": values.by_distinct(_one_spelling, names)})
    counts = rows[(rows != "").all(axis="columns")].groupby(["id", "name"]).size()
    commonest = counts.sort_values(ascending=False, kind="stable").reset_index().drop_duplicates("id")
    label = commonest["name"].mask(
        commonest["name"].duplicated(keep=False), commonest["name"] + " (" + commonest["id"] + ")"
    )
    found = label.set_axis(commonest["id"]).reindex(rows["id"]).set_axis(rows.index)
    return found.fillna(rows["id"].mask(rows["id"] == "", rows["name"]))


def _one_spelling(names: pd.Series) -> pd.Series:
    return names.groupby(names.str.casefold()).transform("first")
