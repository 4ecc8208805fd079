"""Pretrained models as backbones: loading them, refusing bad ones, and the fast paths beside the library's own."""

import shutil
from dataclasses import replace

import pytest
import torch
import transformers
from torch.testing import assert_close

from reviewlm import InputError, pretrained
from reviewlm.fluent.backbone import (
    PLAIN_ATTENTION,
    PROBE_TOKENS,
    Backbone,
    Continuations,
    SharedContinuations,
    misplaced,
)
from reviewlm.hardware.device import TUNINGS
from reviewlm.hardware.linear import packed

SIZES = {"vocab_size": 700, "hidden_size": 16, "num_attention_heads": 4, "num_hidden_layers": 2}
GROUPED = {"num_key_value_heads": 2, "intermediate_size": 32, "head_dim": 4}
KINDS = {"llama": GROUPED, "qwen2": GROUPED, "qwen3": GROUPED, "gpt2": {}, "gpt_neox": {"intermediate_size": 32}}


@pytest.fixture
def saved(tiny_backbone, tmp_path, monkeypatch):
    """Saves a random model of some kind, with the tiny backbone's tokenizer."""
    monkeypatch.setitem(TUNINGS, "cpu", replace(TUNINGS["cpu"], training_products=None))

    def save(kind, auto=transformers.AutoModelForCausalLM, **changes):
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(kind, **SIZES | {"initializer_range": 0.5} | changes)
        (model := auto.from_config(config, attn_implementation="eager")).save_pretrained(tmp_path)
        transformers.AutoTokenizer.from_pretrained(tiny_backbone).save_pretrained(tmp_path)
        return model.eval()

    return save


@torch.inference_mode()
def written_as_if_read_whole(folder, plain, length=9):
    """Continuations of the saved model, which have given the logits of `plain` at each step."""
    prompts, which = torch.randint(300, (4, length)), torch.tensor([3, 0, 3, 3, 1])
    writing, texts = Backbone.load(str(folder), "cpu").continuations(prompts, which), prompts[which]
    for rows in ([0, 1, 2, 3, 4], [4, 0, 0, 2, 1, 1], [5, 1], [1]):
        assert_close(writing.logits, plain(texts).logits[:, -1], atol=1e-3, rtol=1e-3)
        writing.reorder(torch.tensor(rows))
        writing.append(tokens := torch.randint(298, 300, (len(rows),)))  # so that some texts stay alike
        texts = torch.cat([texts[rows], tokens[:, None]], 1)
    return writing


@pytest.mark.parametrize("kind", KINDS)
def test_continuations_equal_reading_each_whole_text(saved, tmp_path, kind):
    writing = written_as_if_read_whole(tmp_path, saved(kind, **KINDS[kind]))
    assert isinstance(writing, SharedContinuations) == (kind in PLAIN_ATTENTION) and set(PLAIN_ATTENTION) < set(KINDS)


@pytest.mark.parametrize("length", [38, 60], ids=["reached while writing", "within the prompt"])
@pytest.mark.parametrize("kind", ["qwen2", "qwen3", "mistral"])
def test_a_sliding_window_is_kept_though_it_is_longer_than_the_probe(saved, tmp_path, kind, length):
    plain = saved(kind, **GROUPED, use_sliding_window=True, sliding_window=40, max_window_layers=1)
    assert written_as_if_read_whole(tmp_path, plain, length) and PROBE_TOKENS < 40


def test_a_window_that_is_switched_off_costs_no_speed(saved, tmp_path):
    plain = saved("qwen2", **GROUPED, use_sliding_window=False, sliding_window=40, max_window_layers=1)  # as published
    assert isinstance(written_as_if_read_whole(tmp_path, plain, 60), SharedContinuations)


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}),
        ("gpt2", {"scale_attn_weights": False}),
        ("gemma2", GROUPED | {"attn_logit_softcapping": 1.0, "query_pre_attn_scalar": 1}),
    ],
)
def test_attention_with_a_twist_keeps_it(saved, tmp_path, kind, changes):
    assert written_as_if_read_whole(tmp_path, saved(kind, **changes))


def test_a_fast_path_that_gives_something_else_is_not_taken(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(SharedContinuations, "_times", lambda self, x, by_prompt: x @ by_prompt[self._which] * 0.9)
    assert not isinstance(written_as_if_read_whole(tmp_path, saved("llama", **GROUPED)), SharedContinuations)


def test_a_model_that_no_path_computes_is_refused(saved, tmp_path, monkeypatch):
    saved("gpt_neox", **KINDS["gpt_neox"])
    monkeypatch.setattr(Continuations, "append", lambda self, tokens: None)
    with pytest.raises(InputError, match="predicts otherwise token by token"):
        Backbone.load(str(tmp_path), "cpu")


@pytest.mark.parametrize(
    ("name", "narrow", "limit"), [("distilbert/distilgpt2", False, 1e-4), ("HuggingFaceTB/SmolLM2-135M", True, 0.03)]
)
@torch.inference_mode()
def test_a_published_model_runs_in_bfloat16_only_if_that_keeps_its_predictions(request, name, narrow, limit):
    request.addfinalizer(pretrained.unload)
    pretrained.unload()
    backbone = Backbone.load(name, "cpu")
    assert backbone.network.dtype == ((narrow and TUNINGS["cpu"].training_products) or torch.float32)
    ids = torch.tensor([backbone.tokenizer.encode("The soup was far too salty, and we waited an hour for it.")])
    writing, logits = backbone.continuations(ids[:, :4], torch.tensor([0])), []
    for token in ids.T[4:]:
        writing.append(token)
        logits.append(writing.logits)
    expected = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)(ids).logits[0, 4:]
    assert isinstance(writing, SharedContinuations) and misplaced(torch.cat(logits), expected) < limit


def test_misplaced_is_the_probability_that_would_have_to_move():
    shares, expected = (
        torch.tensor([[0.5, 0.3, 0.2], [0.1, 0.1, 0.8]]),
        torch.tensor([[0.2, 0.4, 0.4], [0.1, 0.1, 0.8]]),
    )
    assert misplaced(shares.log() + 7, expected.log()) == pytest.approx((0.3 + 0) / 2)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("rows", [1, 7, 300])
def test_packed_weights_give_the_same_product(rows):
    x, weight, bias = (
        torch.randn(size, dtype=TUNINGS["cpu"].training_products) for size in [(rows, 24), (40, 24), (40,)]
    )
    assert_close(packed(weight, bias)(x), torch.nn.functional.linear(x, weight, bias), atol=0.05, rtol=0.02)


@pytest.mark.skipif(not TUNINGS["cpu"].training_products, reason="needs a processor with bfloat16")
@pytest.mark.parametrize("kind", PLAIN_ATTENTION)
@torch.inference_mode()
def test_a_backbone_keeps_its_dense_weights_once_and_predicts_the_same(saved, tmp_path, monkeypatch, kind):
    plain, prompts = saved(kind, **KINDS[kind], initializer_range=0.1), torch.randint(300, (2, 9))
    monkeypatch.undo()
    backbone = Backbone.load(str(tmp_path), "cpu")
    assert backbone.network.lm_head.weight.untyped_storage().nbytes() == 2
    logits = backbone.continuations(prompts, torch.arange(2)).logits
    assert_close(logits.float(), plain(prompts).logits[:, -1], atol=0.05, rtol=0.05)


@pytest.mark.parametrize(
    ("kind", "changes", "cause"),
    [
        ("bert", {"auto": transformers.AutoModel, "intermediate_size": 32}, "no causal language model"),
        ("gpt2", {"n_positions": 64}, "reads only 64 tokens"),
        ("gpt2", {"vocab_size": 100}, "another model's"),
    ],
)
def test_a_model_that_cannot_serve_is_refused_with_the_reason(saved, tmp_path, kind, changes, cause):
    saved(kind, **changes)
    with pytest.raises(InputError, match=f"Cannot load backbone=.*{cause}"):
        Backbone.load(str(tmp_path), "cpu")


def test_a_folders_revision_follows_its_bytes_and_not_its_dates(tiny_backbone, tmp_path):
    revision = Backbone.load(str(tiny_backbone), "cpu").revision
    copy = shutil.copytree(tiny_backbone, tmp_path / "copy", copy_function=shutil.copy)
    assert Backbone.load(str(copy), "cpu", revision).revision == revision
    (weights := copy / "model.safetensors").write_bytes(weights.read_bytes()[:-4] + b"1234")
    with pytest.raises(InputError, match="has changed since the run"):
        Backbone.load(str(copy), "cpu", revision)
