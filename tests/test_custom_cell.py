"""A cell that is written in a notebook trains and writes as it is written, and its saved form runs no code."""

import json
from dataclasses import replace

import pytest
import torch
from conftest import algorithms
from torch.nn import functional as F
from torch.testing import assert_close

from reviewlm import InputError
from reviewlm.lstm.custom_cell import step, trace
from reviewlm.lstm.model import LSTM
from reviewlm.lstm.vocabulary import Vocabulary
from reviewlm.training.batches import Sequences


@pytest.mark.parametrize("shape", [{}, {"peepholes": False}, {"layers": 2, "every_step": True, "start_tokens": 3}])
def test_the_notebooks_cell_gives_the_packages_loss_gradients_and_next_words(random_model, shape):
    ours = random_model(**shape)
    theirs = LSTM(replace(ours.recipe, cell=trace(algorithms("03_training").lstm_cell)), **ours.sizes).double().eval()
    theirs.load_state_dict(ours.state_dict())
    batch = Sequences.encode(["a b c d", "e", "f a"], [0, 1, 0], Vocabulary(tuple("abcdef"))).packed([0, 1, 2])
    assert_close(*(torch.autograd.grad(model.loss(*batch), list(model.parameters())) for model in (ours, theirs)))
    with torch.inference_mode():
        assert_close(*(model.start(torch.tensor([0, 1])).step(None) for model in (ours, theirs)))


def test_slices_methods_helpers_and_defaults_are_kept():
    def squashed(x):
        return F.layer_norm(x, x.shape[1:]).clamp(min=-1)

    def cell(x, h, c, w_h, w_c, leak=0.25):
        z = torch.cat([x[:, : h.shape[1]], h], dim=1).mean(1, keepdim=True) + h @ w_h[: h.size(1)].T
        return squashed(z), (1 - leak) * c - z.tanh() ** 2 / 2

    torch.manual_seed(0)
    given = torch.randn(7, 12), torch.randn(7, 3), torch.randn(7, 3), torch.randn(12, 3), torch.randn(3, 3)
    assert_close(step(trace(cell), *given), cell(*given))


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (lambda x, h, c, w_h, w_c: (h.cumsum(1), c), "Tensor.cumsum is not among"),
        (lambda x, h, c, w_h, w_c: (h if c.sum() else c, c), "control flow"),
        (lambda x, h, c, w_h, w_c: (x, c), r"both \(B, H\)"),
    ],
)
def test_a_cell_that_cannot_be_saved_is_refused_with_the_cause(cell, cause):
    with pytest.raises(InputError, match=cause):
        trace(cell)


def test_a_saved_cell_can_name_no_other_function(tmp_path):
    saved = json.dumps([["a", "torch.save", [1, str(tmp_path / "file")], {}], ["output", "output", [1], {}]])
    with pytest.raises(InputError, match="not among the operations"):
        step(saved, *torch.ones(5, 2, 2))
    assert not list(tmp_path.iterdir())
