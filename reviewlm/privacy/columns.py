"""The other columns of a synthetic table: in the real proportions, but with no customer's own combination."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from reviewlm.data.attributes import FEWEST_REVIEWS

CROWD = 25  # rows of a group that must have a value for it to stay in that group. With five, a row's own would show.


def drawn(training: pd.DataFrame, n: int, rng: np.random.Generator, where: Mapping[str, str] = {}) -> pd.DataFrame:
    """`n` rows in random order, among which each combination of the `mixed` table has its share to within one row.

    With `where`, of the rows that have the most of those values, and are given the rest.
    """
    table = mixed(training, rng)
    matches = (table[list(where)] == pd.Series(where, dtype=object)).sum(axis="columns")
    table = table[matches == matches.max()].assign(**where)
    in_order = table.sample(frac=1, random_state=rng).sort_values(list(table), kind="stable")
    places = ((np.arange(n) + rng.random()) * len(table) / n).astype(int)
    return in_order.iloc[rng.permutation(places)].reset_index(drop=True)


def mixed(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Column by column, a row keeps its value only if enough rows share that and all its earlier values.

    Otherwise it swaps with rows that share fewer of them, and in the end with any. Swapping keeps each column's shares.
    """
    table, names = table.reset_index(drop=True).assign(**{" all": 0}), [" all", *table]

    def is_common(rows: pd.DataFrame, columns: list[str], fewest: int = FEWEST_REVIEWS) -> pd.Series:
        return rows.groupby(columns)[" all"].transform("size") >= fewest

    for position, name in enumerate(names[1:], 1):
        values, loose = table[name].copy(), ~is_common(table, names[: position + 1])
        for given in (names[:kept] for kept in range(position - 1, 0, -1)):
            pool = table[loose & is_common(table, [*given, name], CROWD if given[1:] else FEWEST_REVIEWS)]
            for _, rows in pool[is_common(pool, given)].groupby(given)[name]:
                values[rows.index], loose[rows.index] = rng.permutation(rows.to_numpy()), False
        if len(usual := table[name][is_common(table, [name])]):
            values[loose] = rng.choice(usual.to_numpy(), loose.sum())
        elif position > 1:
            values[loose] = ""
        table[name] = values
    return table.drop(columns=" all")
