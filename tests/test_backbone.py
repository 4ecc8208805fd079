"""Pretrained models as backbones: loading them, refusing bad ones, and the fast paths beside the library's own."""

import shutil
from dataclasses import replace

import pytest
import torch
import transformers
from torch.testing import assert_close

from reviewlm import InputError, pretrained
from reviewlm.fluent.backbone import Backbone, misplaced
from reviewlm.fluent.continuations import GROWTH, Continuations, SharedContinuations
from reviewlm.hardware.device import TUNINGS
from reviewlm.hardware.linear import InIntegers, packed, quantised
from reviewlm.kept import Kept
from reviewlm.networks import llama
from reviewlm.networks.files import Files
from reviewlm.networks.tokenizer import Tokenizer

SIZES = {"vocab_size": 700, "hidden_size": 16, "num_attention_heads": 4, "num_hidden_layers": 2}
GROUPED = {"num_key_value_heads": 2, "intermediate_size": 32, "head_dim": 4}
OURS = {"llama": GROUPED | {"tie_word_embeddings": True}, "qwen2": GROUPED, "qwen3": GROUPED | {"head_dim": 8}}
KINDS = OURS | {"gpt2": {}, "gpt_neox": {"intermediate_size": 32}}
SMOL = "HuggingFaceTB/SmolLM2-135M"
in_integers = pytest.mark.skipif(not TUNINGS["cpu"].integer_levels, reason="needs a processor with AVX2")


@pytest.fixture
def saved(tiny_backbone, tmp_path):
    """Saves a random model of some kind, with the tiny backbone's tokenizer."""

    def save(kind, auto=transformers.AutoModelForCausalLM, **changes):
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(kind, **SIZES | {"initializer_range": 0.5} | changes)
        model = auto.from_config(config, attn_implementation="eager")
        for weights in (one for one in model.parameters() if one.dim() == 1):  # which start as ones or zeros
            weights.data += 0.2 * torch.randn_like(weights)
        model.save_pretrained(tmp_path)
        transformers.AutoTokenizer.from_pretrained(tiny_backbone).save_pretrained(tmp_path)
        return model.eval()

    return save


@torch.inference_mode()
def written_as_if_read_whole(folder, plain, length=9):
    """Continuations of the saved model, which have given the logits of `plain` as texts ended and branched."""
    prompts, which = torch.randint(300, (4, length)), torch.tensor([3, 0, 3, 3, 1])
    writing, texts = Backbone.load(str(folder), "cpu").continuations(prompts, which), prompts[which]
    for count in [5, 6, 12, 9, 12, 4, 7] * 2 + [3] * GROWTH:
        assert_close(writing.logits, plain(texts).logits[:, -1], atol=2e-3, rtol=2e-3)
        writing.reorder(rows := torch.randint(len(texts), (count,)))
        writing.append(tokens := torch.randint(298, 300, (count,)))  # so that some texts stay alike
        texts = torch.cat([texts[rows], tokens[:, None]], 1)
    return writing


@pytest.mark.parametrize("kind", KINDS)
def test_continuations_equal_reading_each_whole_text(saved, tmp_path, kind):
    writing = written_as_if_read_whole(tmp_path, saved(kind, **KINDS[kind]))
    assert isinstance(writing, SharedContinuations) == (kind in OURS)


@pytest.mark.parametrize("kind", ["qwen2", "qwen3", "mistral"])
def test_a_sliding_window_is_kept(saved, tmp_path, kind):
    plain = saved(kind, **GROUPED, use_sliding_window=True, sliding_window=40, max_window_layers=1)
    assert written_as_if_read_whole(tmp_path, plain, 38)


def test_a_window_that_is_switched_off_costs_no_speed(saved, tmp_path):
    plain = saved("qwen2", **GROUPED, use_sliding_window=False, sliding_window=40, max_window_layers=1)  # as published
    assert isinstance(written_as_if_read_whole(tmp_path, plain, 60), SharedContinuations)


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}),
        ("gemma2", GROUPED | {"attn_logit_softcapping": 1.0, "query_pre_attn_scalar": 1}),
        ("llama", GROUPED | {"rope_scaling": {"rope_type": "linear", "factor": 4.0}}),
        ("llama", GROUPED | {"hidden_act": "relu"}),
        ("llama", GROUPED | {"attention_bias": True, "mlp_bias": True, "rope_theta": 50.0}),
    ],
)
def test_a_model_with_a_twist_keeps_it(saved, tmp_path, kind, changes):
    assert written_as_if_read_whole(tmp_path, saved(kind, **changes))


@torch.inference_mode()
def test_a_kept_prompt_is_not_read_again_unless_it_has_changed(saved, tmp_path, tmp_path_factory, monkeypatch):
    saved("llama", **OURS["llama"])
    kept, prompts, read = Kept(tmp_path_factory.mktemp("kept")), torch.randint(300, (2, 9)), []
    reader = llama.Llama.read
    monkeypatch.setattr(llama.Llama, "read", lambda *given: read.append(1) or reader(*given))

    def written(kept):
        pretrained.unload()
        writing = Backbone.load(str(tmp_path), "cpu").continuations(prompts, torch.tensor([1, 0, 1]), kept)
        writing.append(torch.tensor([7, 8, 9]))
        return writing.logits

    assert written(kept).equal(written(kept)) and len(read) == 2
    prompts[1, 4] += 1
    changed = written(kept)
    assert len(read) == 3 and len(list(kept.folder.iterdir())) == 2
    assert_close(changed, written(Kept()))


def test_a_model_that_no_path_computes_is_refused(saved, tmp_path, monkeypatch):
    saved("gpt_neox", **KINDS["gpt_neox"])
    monkeypatch.setattr(Continuations, "append", lambda self, tokens: None)
    with pytest.raises(InputError, match="predicts otherwise token by token"):
        assert Backbone.load(str(tmp_path), "cpu").network


@in_integers
@torch.inference_mode()
def test_a_published_model_in_integers_keeps_its_predictions_and_is_rounded_once(request, tmp_path, monkeypatch):
    request.addfinalizer(pretrained.unload)
    monkeypatch.setattr(llama, "KEPT", tmp_path)
    text = (
        "Review: The soup was far too salty, and we waited an hour for it. I would not go there again, even for free."
    )

    def predicted():
        pretrained.unload()
        backbone = Backbone.load(SMOL, "cpu")
        ids = torch.tensor([[*backbone.tokenizer.start, *backbone.tokenizer.encode(text)]])
        writing, logits = backbone.continuations(ids[:, :4], torch.tensor([0])), []
        for token in ids.T[4:]:
            writing.append(token)
            logits.append(writing.logits)
        return ids, torch.cat(logits)

    ids, logits = predicted()
    expected = transformers.AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32)(ids).logits[0, 4:]
    assert 0.001 < misplaced(logits, expected) < 0.1
    monkeypatch.delattr(llama, "quantised")
    assert predicted()[1].equal(logits)


@in_integers
@pytest.mark.parametrize("levels", {63, TUNINGS["cpu"].integer_levels})
def test_integer_products_survive_a_few_large_inputs_and_are_the_same_once_packed(levels, monkeypatch):
    monkeypatch.setitem(TUNINGS, "cpu", replace(TUNINGS["cpu"], integer_levels=levels, calls_before_packing=1))
    torch.manual_seed(0)
    x, weight, bias = torch.randn(60, 64), torch.randn(48, 64), torch.randn(48)
    x[:, 0], weight[:, 0] = 300 + 50 * x[:, 0], weight[:, 0] / 50
    layer, expected = InIntegers(**quantised(weight, bias, x[:30])), x[30:] @ weight.T + bias
    plain, laid_out = layer(x[30:]), layer(x[30:])
    assert (plain - expected).norm() < 0.04 * expected.norm() and layer._weight.is_mkldnn
    assert_close(plain, laid_out)


def test_a_tokenizer_from_its_files_is_the_librarys(tiny_backbone):
    texts = [" I'd pay $1,299.50 for 2 (not 10)!\n\nReview:", " café  😀 <|endoftext|> <s> 你好"]
    for name in (SMOL, str(tiny_backbone)):
        library = transformers.AutoTokenizer.from_pretrained(name)
        expected = [library.encode(text, add_special_tokens=False, split_special_tokens=True) for text in texts]
        ours, wrapped = (
            Tokenizer.of(Files(name)) or pytest.skip("saved by another class"),
            Tokenizer.of_library(library),
        )
        assert list(map(ours.encode, texts)) == list(map(wrapped.encode, texts)) == expected
        assert ours.decode_each(expected) == texts and len(ours) == len(library)
        assert (ours.special, ours.start, ours.end) == (wrapped.special, wrapped.start, wrapped.end)


def test_misplaced_is_the_probability_that_would_have_to_move():
    shares, expected = (
        torch.tensor([[0.5, 0.3, 0.2], [0.1, 0.1, 0.8]]),
        torch.tensor([[0.2, 0.4, 0.4], [0.1, 0.1, 0.8]]),
    )
    assert misplaced(shares.log() + 7, expected.log()) == pytest.approx((0.3 + 0) / 2)


@pytest.mark.parametrize("rows", [1, 7, 300])
def test_packed_weights_give_the_same_product(rows):
    x, weight, bias = (torch.randn(size) for size in [(rows, 24), (40, 24), (40,)])
    assert_close(packed(weight, bias)(x).float(), torch.nn.functional.linear(x, weight, bias), atol=0.1, rtol=0.02)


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
        assert Backbone.load(str(tmp_path), "cpu").network


def test_a_folders_revision_follows_its_bytes_and_not_its_dates(tiny_backbone, tmp_path):
    revision = Backbone.load(str(tiny_backbone), "cpu").files.revision
    copy = shutil.copytree(tiny_backbone, tmp_path / "copy", copy_function=shutil.copy)
    assert Backbone.load(str(copy), "cpu", revision).files.revision == revision
    (weights := copy / "model.safetensors").write_bytes(weights.read_bytes()[:-4] + b"1234")
    with pytest.raises(InputError, match="has changed since the run"):
        Backbone.load(str(copy), "cpu", revision)
