from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pack_sequence, unpack_sequence
from torch.testing import assert_close

from reviewlm.hardware.device import TUNINGS
from reviewlm.lstm import cell, softmax
from reviewlm.lstm.model import LSTM
from reviewlm.lstm.recipe import Recipe

REVIEWS = [torch.tensor(ids) for ids in ([9, 3, 4, 8, 2], [10, 5, 5], [9, 7, 6], [10])]


def hidden_states(model):
    packed = pack_sequence(REVIEWS)
    return unpack_sequence(packed._replace(data=model(packed)))


def by_the_equations(model, tokens):
    """Equations 4.1 to 4.5 as the chapter prints them: one-hot vectors and a matrix for every term."""
    (layer,) = model.layers
    W_xi, W_xf, W_xc, W_xo = np.split(model.table.weight.detach().numpy().T, 4)
    W_hi, W_hf, W_hc, W_ho = np.split(layer.w_h.detach().numpy(), 4)
    W_ci, W_cf, W_co = map(np.diag, layer.w_c.detach().numpy())
    b_i, b_f, b_c, b_o = np.split(layer.bias.detach().numpy(), 4)
    h, c = layer.initial.detach().numpy()

    def sigma(z):
        return 1 / (1 + np.exp(-z))

    for x in np.eye(W_xi.shape[1])[tokens.numpy()]:
        i = sigma(W_xi @ x + W_hi @ h + W_ci @ c + b_i)
        f = sigma(W_xf @ x + W_hf @ h + W_cf @ c + b_f)
        c = f * c + i * np.tanh(W_xc @ x + W_hc @ h + b_c)
        o = sigma(W_xo @ x + W_ho @ h + W_co @ c + b_o)
        h = o * np.tanh(c)
        yield h


def test_training_path_follows_the_equations(random_model):
    model = random_model()
    for review, hidden in zip(REVIEWS, hidden_states(model), strict=True):
        np.testing.assert_allclose(hidden.detach(), list(by_the_equations(model, review)), atol=1e-12)


@pytest.mark.parametrize(
    "architecture", [{}, {"peepholes": False}, {"layers": 2}, {"learned_state": False}, {"tied": True}]
)
def test_decoding_step_equals_the_training_path(random_model, architecture):
    model = random_model(**architecture)
    state = model.initial_state(1)
    for token, expected in zip(REVIEWS[0], hidden_states(model)[0], strict=True):
        hidden, state = model.step(token[None], state)
        assert_close(hidden[0], expected)


@pytest.mark.parametrize("layers", [1, 2])
def test_without_peepholes_it_is_torchs_lstm(random_model, layers):
    model = random_model(peepholes=False, layers=layers)
    reference = torch.nn.LSTM(11, 4, layers).double()
    for n, layer in enumerate(model.layers):
        getattr(reference, f"weight_ih_l{n}").data = layer.w_x.weight.data if n else model.table.weight.data.T
        getattr(reference, f"weight_hh_l{n}").data = layer.w_h.data
        getattr(reference, f"bias_ih_l{n}").data = layer.bias.data
        getattr(reference, f"bias_hh_l{n}").data.zero_()
    initial = torch.stack([layer.initial for layer in model.layers], dim=1)[:, :, None].expand(-1, -1, 4, -1)
    expected, _ = reference(pack_sequence([F.one_hot(review, 11).double() for review in REVIEWS]), tuple(initial))
    hidden = model(pack_sequence(REVIEWS))
    assert_close(hidden, expected.data)
    (hidden**2).sum().backward()
    (expected.data**2).sum().backward()
    assert_close(model.layers[0].w_h.grad, reference.weight_hh_l0.grad)
    assert_close(model.table.weight.grad, reference.weight_ih_l0.grad.T)


@pytest.mark.parametrize("peepholes", [True, False])
def test_cell_gradients(peepholes):
    torch.manual_seed(0)
    shapes = [(8, 12), (3, 3), (3, 3), (12, 3)] + [(3, 3)] * peepholes
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]

    def unroll(x, h, c, w_h, w_c=None):
        return cell.unroll(x, [3, 2, 2, 1], h, c, w_h, w_c)

    assert torch.autograd.gradcheck(unroll, inputs)


def test_the_librarys_cell_equals_ours_with_its_gradients():
    torch.manual_seed(0)
    x, h, c, w_h = inputs = [
        torch.randn(shape).double().requires_grad_() for shape in [(8, 12), (3, 3), (3, 3), (12, 3)]
    ]
    theirs, ours = cell.unroll_in_library(x, [3, 2, 2, 1], h, c, w_h), cell.unroll(x, [3, 2, 2, 1], h, c, w_h, None)
    assert_close(theirs, ours)
    assert_close(*(torch.autograd.grad((hidden**2).sum(), inputs) for hidden in (theirs, ours)))


@pytest.mark.parametrize("rows_at_once", [16, 64, 100])
@pytest.mark.parametrize("by_word", [True, False])
def test_chunked_loss_equals_cross_entropy_with_its_gradients(monkeypatch, rows_at_once, by_word):
    tuned = replace(TUNINGS["cpu"], logits_at_once=37 * rows_at_once, gradient_by_word=by_word)
    monkeypatch.setitem(TUNINGS, "cpu", tuned)
    torch.manual_seed(0)
    leaves = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in [(79, 5), (37, 5), (37,)]]
    targets = torch.randint(37, (79,))
    fast = softmax.summed_loss(*leaves, targets) / 3
    plain = F.cross_entropy(F.linear(*leaves), targets, reduction="sum") / 3
    assert_close(fast, plain)
    assert_close(torch.autograd.grad(fast, leaves), torch.autograd.grad(plain, leaves))
    with torch.no_grad():
        assert_close(softmax.summed_loss(*leaves, targets) / 3, plain)


@pytest.mark.parametrize(("size", "rounded"), [(3, False), (4, True)])
def test_only_a_large_layer_is_trained_in_bfloat16_on_a_cpu(monkeypatch, size, rounded):
    monkeypatch.setitem(TUNINGS, "cpu", replace(TUNINGS["cpu"], narrow_products=torch.bfloat16))
    torch.manual_seed(0)
    leaves = [(torch.randn(shape) / 3).requires_grad_() for shape in [(20, size), (10_000, size), (10_000,)]]
    targets = torch.randint(10_000, (20,))
    fast = torch.autograd.grad(softmax.summed_loss(*leaves, targets), leaves)
    plain = torch.autograd.grad(F.cross_entropy(F.linear(*leaves), targets, reduction="sum"), leaves)
    error = max((ours - exact).norm() / exact.norm() for ours, exact in zip(fast, plain, strict=True))
    assert (error > 1e-4) == rounded and error < 0.01


def test_a_wide_cell_in_bfloat16_has_nearly_the_gradients_of_float32(monkeypatch):
    def results(narrow):
        monkeypatch.setitem(TUNINGS, "cpu", replace(TUNINGS["cpu"], narrow_products=narrow))
        hidden = cell.unroll(leaves[0], [5, 3, 1], *leaves[1:])
        return hidden, *torch.autograd.grad(hidden.square().sum(), leaves)

    torch.manual_seed(0)
    leaves = [
        (torch.randn(shape) / 9).requires_grad_() for shape in [(9, 800), (5, 200), (5, 200), (800, 200), (3, 200)]
    ]
    for ours, exact in zip(results(TUNINGS["cpu"].narrow_products), results(None), strict=True):
        assert (ours - exact).norm() < 0.01 * exact.norm()


def test_a_word_too_unlikely_for_a_float_keeps_its_gradient():
    hidden, weight, bias = torch.ones(1, 1), torch.zeros(2, 1), torch.tensor([0.0, -500], requires_grad=True)
    loss = softmax.summed_loss(hidden, weight, bias, torch.tensor([1]))
    assert loss.isfinite() and torch.autograd.grad(loss, bias)[0].tolist() == [1, -1]
    with torch.no_grad():
        assert softmax.summed_loss(hidden, weight, bias, torch.tensor([1])) == 500


def test_word_vectors_reach_the_gates_in_bfloat16_with_nearly_the_exact_gradients(monkeypatch):
    monkeypatch.setitem(TUNINGS, "cpu", replace(TUNINGS["cpu"], narrow_products=torch.bfloat16))
    torch.manual_seed(0)
    layer, x = LSTM(Recipe(hidden_size=100, tied=True), 9, 1).layers[0], torch.randn(30, 100, requires_grad=True)
    leaves = [x, layer.w_x.weight, layer.bias]
    fast, plain = (
        [y, *torch.autograd.grad(y.sin().sum(), leaves)] for y in (layer.to_gates(x), layer.w_x(x) + layer.bias)
    )
    errors = [(ours - exact).norm() / exact.norm() for ours, exact in zip(fast, plain, strict=True)]
    assert 1e-4 < max(errors) < 0.01
