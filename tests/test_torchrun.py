"""Two processes on loopback. Run as a script, this file is the program that each of them runs."""

import subprocess
import sys

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import distributed as dist
from torch.testing import assert_close

from reviewlm.lstm.recipe import Recipe
from reviewlm.lstm.vocabulary import Vocabulary
from reviewlm.training import distributed
from reviewlm.training.batches import Sequences
from reviewlm.training.loop import train
from reviewlm.training.setup import new_model

WORDS = Vocabulary(tuple("abcdefgh"))
# Batches of 7 share out unevenly, and the last of 50 reviews is alone in its batch. The norm is low enough to clip.
RECIPE = Recipe(hidden_size=8, dropout=0, epochs=3, batch_size=7, learning_rate=0.01, clip_norm=0.2)


def start(recipe=RECIPE, seed=0):
    rng = np.random.default_rng(seed)
    texts = [" ".join(rng.choice(WORDS.words, length)) for length in rng.integers(1, 12, 50)]
    sequences = Sequences.encode(texts, rng.integers(2, size=50), WORDS)
    return new_model(recipe, WORDS, 2, sequences, "cpu").double(), sequences, sequences, recipe


def trained():
    model, *rest = start()
    losses = [[epoch["training_loss"], epoch["validation_loss"]] for epoch in train(model, *rest)]
    return model.state_dict() | {"losses": torch.tensor(losses)}


def test_two_processes_give_the_weights_of_one(torchrun, tmp_path):
    subprocess.run([*torchrun, __file__, tmp_path], check=True, timeout=300)
    alone = trained()
    for rank in (0, 1):
        assert_close(safetensors.torch.load_file(tmp_path / f"{rank}.safetensors"), alone)


@pytest.mark.parametrize("items", [list(range(7)), []])
def test_the_shares_make_up_the_whole(monkeypatch, items):
    monkeypatch.setattr(distributed, "world_size", lambda: 3)
    shares = []
    for rank in range(3):
        monkeypatch.setattr(distributed, "rank", lambda rank=rank: rank)
        shares += distributed.shard(items)
    assert sorted(shares) == items


if __name__ == "__main__":
    dist.init_process_group("gloo")
    assert distributed.world_size() == 2
    safetensors.torch.save_file(trained(), f"{sys.argv[1]}/{distributed.rank()}.safetensors")
    dist.destroy_process_group()
