"""A result that differs only by rounding costs the run nothing."""

import numpy as np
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
