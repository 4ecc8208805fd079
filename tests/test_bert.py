"""Our own BERT beside the libraries', and the device of the judges."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from reviewlm import pretrained
from reviewlm.hardware import device
from reviewlm.networks.embedders import LibraryEmbedder, SentenceBERT
from reviewlm.networks.entities import EntityFinder
from reviewlm.networks.files import Files
from reviewlm.settings import Settings

TEXTS = ["ok", " Très BIEN 😀 ", "no", "Thanks to Mary-Ann O'Neill and Zbigniew, of 12 Baker Street, London.", ""]
LONG = "the cable was fine . " * 130 + "ask for Priya Raman ."


def in_float32(monkeypatch):
    monkeypatch.setitem(device.TUNINGS, "cpu", replace(device.TUNINGS["cpu"], narrow_products=None))


def test_sentence_vectors_are_the_librarys(monkeypatch):
    files, texts = Files(Settings().embedder), [*TEXTS, LONG]
    narrow = SentenceBERT(files)(texts, "query: ")
    in_float32(monkeypatch)
    ours, library = SentenceBERT(files), LibraryEmbedder(files, torch.device("cpu"))
    np.testing.assert_allclose(ours(texts, "query: "), expected := library(texts, "query: "), atol=1e-5)
    assert (narrow * expected).sum(1).min() > 0.9999 and SentenceBERT.suits(files)
    assert ours.window == library.window and ours.lengths(TEXTS) == library.lengths(TEXTS)


def test_entities_are_those_of_the_librarys_pipeline(monkeypatch):
    in_float32(monkeypatch)
    ours, texts = pretrained.name_finder.__wrapped__(Settings().name_model, "cpu"), [*TEXTS[:-1], LONG]
    monkeypatch.setattr(EntityFinder, "suits", lambda files: False)
    expected = pretrained.name_finder.__wrapped__(Settings().name_model, "cpu")(texts)
    assert isinstance(ours, EntityFinder) and expected[3] and expected[4] and ours([""]) == [[]]
    for found, theirs in zip(ours(texts), expected, strict=True):
        assert found == [{key: pytest.approx(one[key], abs=1e-3) for key in found[0]} for one in theirs]


@pytest.mark.parametrize(
    ("asked", "obstacle", "judges"), [("auto", "", "mps"), ("auto", "no", "cpu"), ("cpu", "", "cpu")]
)
def test_the_judges_take_apples_gpu_only_if_it_works_and_the_device_is_auto(monkeypatch, asked, obstacle, judges):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(device, "obstacle", {"mps": obstacle, "cuda": "none here", "cpu": ""}.get)
    assert (device.resolve(asked).type, device.for_judges(asked).type) == ("cpu", judges)
    assert ("Apple" in device.describe(asked)) == (judges == "mps")
