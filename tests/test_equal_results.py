"""A result that differs only by rounding costs the run nothing."""

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save

from reviewlm.run.formats import as_saved_if_equal

NAME, CENTROIDS = "clusters/centroids.safetensors", np.full((2, 4), 0.25, np.float32)


@pytest.mark.parametrize(
    ("new", "kept"),
    [
        ({"centroids": np.nextafter(CENTROIDS, 1)}, True),
        ({"centroids": CENTROIDS + 1e-5}, False),
        ({"centroids": CENTROIDS[:1]}, False),
        ({"centroids": CENTROIDS, "classifier": CENTROIDS}, False),
    ],
)
def test_the_saved_centroids_stand_if_the_new_ones_are_only_rounded_otherwise(tmp_path, new, kept):
    (tmp_path / NAME).parent.mkdir()
    (tmp_path / NAME).write_bytes(saved := save({"centroids": CENTROIDS}))
    assert save(new) != saved
    assert as_saved_if_equal(tmp_path, {NAME: save(new)}) == {NAME: saved if kept else save(new)}


def test_damaged_centroids_are_replaced(tmp_path):
    (tmp_path / NAME).parent.mkdir()
    (tmp_path / NAME).write_bytes((new := save({"centroids": CENTROIDS}))[:-3])
    assert as_saved_if_equal(tmp_path, {NAME: new}) == {NAME: new}


@pytest.mark.parametrize(("change", "kept"), [(1e-7, True), (1e-3, False)])
def test_the_saved_clusters_stand_if_a_spread_is_only_rounded_otherwise(tmp_path, change, kept):
    saved, new = (pd.DataFrame({"spread": np.float32([0.5 + one, np.nan])}).to_parquet() for one in (0, change))
    (tmp_path / "clusters.parquet").write_bytes(saved)
    found = as_saved_if_equal(tmp_path, {"clusters.parquet": new})["clusters.parquet"]
    assert saved != new and found == (saved if kept else new)
