"""Sheets of shuffled reviews that do not say who wrote them, and the count of a reader's labels."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from reviewlm import InputError

PER_SHEET = 250


def write_sheets(texts: Mapping[str, list[str]], folder: Path) -> None:
    """`sheet-1.txt` and on, with a number and a review on each line; and `key.csv`, which the reader must not see."""
    rows = pd.Series(texts, name="text").explode().rename_axis("writer").sample(frac=1, random_state=0).reset_index()
    for old in folder.glob("sheet-*.txt"):
        old.unlink()
    for sheet, part in rows.groupby(rows.index // PER_SHEET + 1):
        lines = (f"{number}\t{' '.join(text.split())}\n" for number, text in part["text"].items())
        (folder / f"sheet-{sheet}.txt").write_text("".join(lines), encoding="utf-8")
    rows["writer"].to_csv(folder / "key.csv", index_label="number")


def has_labels(folder: Path) -> bool:
    return any(folder.glob("sheet-*.labels"))


def tally(folder: Path) -> pd.DataFrame:
    """By writer, the share that is `readable`, and how many were `read`. A line of labels is a number, and 1 or 0."""
    key = pd.read_csv(folder / "key.csv", index_col="number")["writer"]
    files = sorted(folder.glob("sheet-*.labels"))
    labels = pd.concat(pd.read_csv(path, sep=r"\s+", names=["number", "label"], index_col="number") for path in files)
    if sorted(labels.index, key=str) != sorted(key.index, key=str) or not labels["label"].isin([0, 1]).all():
        raise InputError(f"The labels in {folder} must give 1 or 0, once, for each number from 0 to {len(key) - 1}.")
    return labels["label"].groupby(key).agg(readable="mean", read="size")
