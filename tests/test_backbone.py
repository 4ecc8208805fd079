"""Pretrained models as backbones: loading them, refusing bad ones, and the fast paths beside the library's own."""

import shutil
from dataclasses import replace

import pytest
import torch
import transformers
from torch.testing import assert_close

from reviewlm import InputError, pretrained
from reviewlm.device import TUNINGS
from reviewlm.linear import packed
from reviewlm.model.backbone import PLAIN_ATTENTION, SharedContinuations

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
        (model := auto.from_config(config)).save_pretrained(tmp_path)
        transformers.AutoTokenizer.from_pretrained(tiny_backbone).save_pretrained(tmp_path)
        return model.eval()

    return save


@pytest.mark.parametrize("kind", KINDS)
@torch.inference_mode()
def test_continuations_equal_reading_each_whole_text(saved, tmp_path, kind):
    plain, prompts, which = saved(kind, **KINDS[kind]), torch.randint(300, (4, 9)), torch.tensor([3, 0, 3, 3, 1])
    writing, texts = pretrained.backbone(str(tmp_path), "cpu").continuations(prompts, which), prompts[which]
    assert isinstance(writing, SharedContinuations) == (kind in PLAIN_ATTENTION) and set(PLAIN_ATTENTION) < set(KINDS)
    for rows in ([0, 1, 2, 3, 4], [4, 0, 0, 2, 1, 1], [5, 1], [1]):
        assert_close(writing.logits, plain(texts).logits[:, -1], atol=1e-3, rtol=1e-3)
        writing.reorder(torch.tensor(rows))
        writing.append(tokens := torch.randint(298, 300, (len(rows),)))  # so that some texts stay alike
        texts = torch.cat([texts[rows], tokens[:, None]], 1)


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
    backbone = pretrained.backbone(str(tmp_path), "cpu")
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
        pretrained.backbone(str(tmp_path), "cpu")


def test_a_folders_revision_follows_its_bytes_and_not_its_dates(tiny_backbone, tmp_path):
    revision = pretrained.backbone(str(tiny_backbone), "cpu").revision
    copy = shutil.copytree(tiny_backbone, tmp_path / "copy", copy_function=shutil.copy)
    assert pretrained.backbone(str(copy), "cpu", revision).revision == revision
    (weights := copy / "model.safetensors").write_bytes(weights.read_bytes()[:-4] + b"1234")
    with pytest.raises(InputError, match="has changed since the run"):
        pretrained.backbone(str(copy), "cpu", revision)
