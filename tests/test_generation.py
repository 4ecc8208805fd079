from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from reviewlm import InputError
from reviewlm.decoding.choice import likeliest, pick, reached
from reviewlm.hardware.device import TUNINGS
from reviewlm.hardware.linear import Linear, speed_up
from reviewlm.lstm.vocabulary import EOR, PAD, UNK, Vocabulary

WORDS = Vocabulary(tuple("abcdef"))


@pytest.mark.parametrize("size", [100, 200])
@pytest.mark.parametrize("rows", [1, 128, 301])
@torch.inference_mode()
def test_logits_are_the_linear_layers_for_any_batch(rows, size):
    torch.manual_seed(0)
    hidden, weight, bias = torch.randn(rows, size), torch.randn(size, 53).T, torch.randn(53)
    assert_close(Linear(weight, bias)(hidden), F.linear(hidden, weight, bias), rtol=0, atol=1e-4)


@pytest.mark.parametrize(("every", "layers"), [(True, 5), (False, 1)])
def test_a_pretrained_model_gives_the_same_after_it_is_sped_up(monkeypatch, every, layers):
    monkeypatch.setitem(TUNINGS, "cpu", replace(TUNINGS["cpu"], packs_every_layer=every))
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=50, n_embd=64, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0)
    model, ids = transformers.GPT2LMHeadModel(config).eval(), torch.randint(50, (7, 60))
    expected = model(ids).logits
    speed_up(model)
    with torch.profiler.profile(acc_events=True) as profile, torch.inference_mode():
        assert_close(model(ids).logits, expected)
    assert [event.name for event in profile.events()].count("mkldnn::_linear_pointwise") == layers


def test_a_layer_with_an_adapter_keeps_it():
    class Linear(torch.nn.Linear):  # as LoRA's is named
        def forward(self, x):
            return super().forward(x) + 1

    pytest.importorskip("transformers")
    layer, x = Linear(200, 8), torch.randn(300, 200)
    expected = layer(x)
    speed_up(layer)
    assert_close(layer(x), expected)


@pytest.mark.parametrize(
    ("choice", "weights"),
    [
        ({}, [1, 4, 2, 3]),
        ({"top_k": 99}, [1, 4, 2, 3]),
        ({"top_k": 2}, [0, 4, 0, 3]),
        ({"temperature": 0.5}, [1, 16, 4, 9]),
        ({"temperature": 1e-60}, [0, 1, 0, 0]),
        ({"top_p": 0.69}, [0, 4, 0, 3]),
        ({"top_p": 0.71}, [0, 4, 2, 3]),
        ({"top_p": 1e-60}, [0, 1, 0, 0]),
        ({"top_p": 0.5, "temperature": 0.5}, [0, 1, 0, 0]),
        ({"top_p": 0.75, "top_k": 3}, [0, 4, 0, 3]),
    ],
)
def test_words_are_drawn_as_often_as_the_model_says(choice, weights):
    logits = torch.tensor([1.0, 4, 2, 3]).log().repeat(20_000, 1)
    drawn = pick(logits, 1 - torch.rand(20_000, generator=torch.Generator().manual_seed(0)), **choice)
    assert_close(drawn.bincount(minlength=4) / 20_000, torch.tensor(weights) / sum(weights), atol=0.012, rtol=0)


@pytest.mark.parametrize("draw", [2**-24, 1.0])
def test_the_most_extreme_draw_picks_no_impossible_word(draw):
    logits = torch.tensor([[0.0, 0, 1, 3, 0]]).log()
    assert pick(logits, torch.tensor([draw])).item() == (3 if draw == 1 else 2)


@pytest.mark.parametrize("width", [1_024, 1_503])
def test_searching_by_blocks_equals_searching_the_running_sum(width):
    torch.manual_seed(0)
    weights = torch.randint(-20, 9, (3_000, width)).clamp(min=0).double()
    weights[:1_000, :300] = weights[:1_000, -300:] = 0
    shares = 1 - torch.rand(3_000, 1, dtype=torch.float64)
    shares[::7], shares[1::7] = 1, 2**-24
    cumulative = weights.cumsum(1)
    assert_close(reached(weights, shares), torch.searchsorted(cumulative, shares * cumulative[:, -1:]))


@pytest.mark.parametrize("k", [1, 5, 32, 33])
@pytest.mark.parametrize("width", [50, 1_024, 1_503])
def test_likeliest_equals_topk(width, k):
    logits = torch.randn(200, width, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    logits[0, ::128] += 10  # all the best in different blocks
    logits[2, 3:40] += 10  # or in one
    logits[1, -5:] += 10  # and among the words left over
    assert_close(tuple(likeliest(logits, k)), tuple(logits.topk(k)))


def test_a_batch_keeps_each_reviews_state_while_others_finish(make):
    """Every word must be one of the two likeliest when its review is read again, alone."""
    generator = make(top_k=2, generated_words=12)
    generator.model.output_bias.data[EOR] += 1
    written = generator.generate("all", 40)
    assert written["text"].str.len().nunique() > 3
    for cluster, text in zip(written["cluster"], written["text"], strict=True):
        ids, state = [len(WORDS) + cluster, *WORDS.encode(text), EOR][:13], generator.model.initial_state(1)
        for position in range(len(ids) - 1):
            hidden, state = generator.model.step(torch.tensor([ids[position]]), state)
            logits = F.linear(hidden, *generator.model.softmax_layer())
            logits[0, [PAD, UNK] if position else [PAD, UNK, EOR]] = -torch.inf
            assert ids[position + 1] in logits.topk(2).indices


def test_the_chapters_setting_allows_unknown_words(make):
    assert replace(make(top_k=0, allow_unknown=True), cleaned=True).generate(0, 50)["text"].str.contains("<UNK>").any()


def test_the_seed_decides_the_reviews(make):
    first, again, other = (make().generate("all", 600, seed=seed) for seed in (1, 1, 2))
    assert len(first) == 1_200 and first.equals(again) and not first.equals(other)


@pytest.mark.parametrize(
    ("asked", "clusters"), [(1, [1]), ("1", [1]), ("fit, SIZE", [0]), ("all", [0, 1]), ([1, "sound", 0], [1, 1, 0])]
)
def test_clusters_by_id_name_or_list(make, asked, clusters):
    assert make().generate(asked, 1)["cluster"].tolist() == clusters


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({"cluster": 2}, "no cluster 2"),
        ({"cluster": "Soun"}, "such as 'sound'"),
        ({"cluster": -1}, "0 to 1"),
        ({"n": 0}, "n=0"),
        ({"n": 10**9}, "1,000,000"),
        ({"temperature": 0}, "temperature"),
        ({"temperature": float("nan")}, "temperature"),
        ({"top_k": -1}, "top_k"),
        ({"seed": -1}, "seed"),
        ({"top_p": 0}, "top_p"),
        ({"decoder": "best"}, "'variable-beam'"),
        ({"decoder": "beam", "beam_width": 1_001}, "beam_width=1001"),
        ({"decoder": "beam", "temperature": 0.5}, "beam takes no temperature.*choose sample"),
        ({"decoder": "beam", "beam_threshold": 1}, "choose variable-beam"),
        ({"beam_width": 3}, "sample takes no beam_width"),
        ({"prefix": "!?"}, "no word in '!\\?'"),
        ({"prefix": [3]}, "Cannot use 3 as a prefix"),
        ({"prefix": "A " * 10_001}, "more than 10,000 words"),
    ],
)
def test_a_wrong_call_names_its_cause(make, call, message):
    with pytest.raises(InputError, match=message):
        make().generate(**call)
