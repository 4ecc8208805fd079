"""The decoders and scoring, against brute force and a plain beam search on a vocabulary of six words."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F

from reviewlm import InputError
from reviewlm.decoding import decoders, scoring
from reviewlm.decoding.choice import pick
from reviewlm.decoding.sampling import WordByWord
from reviewlm.lstm.vocabulary import EOR, PAD, UNK
from reviewlm.text.words import Words

DECODERS = ["sample", "greedy", "beam", "variable-beam"]


def word_scores(generator, cluster, ids):
    """A word at a time, with nothing of the decoders."""
    lstm, scores = generator.model, []
    state = lstm.initial_state(1)
    for word, following in itertools.pairwise([len(generator.tokenizer) + cluster, *ids]):
        hidden, state = lstm.step(torch.tensor([word]), state)
        scores.append(F.linear(hidden, *lstm.softmax_layer()).log_softmax(1)[0, following].item())
    return scores


def every_review(generator, cluster, max_words):
    texts = [" ".join(words) for n in range(max_words) for words in itertools.product("abcdef", repeat=n + 1)]
    return pd.Series({t: sum(word_scores(generator, cluster, [*generator.tokenizer.encode(t), EOR])) for t in texts})


def plain_beam(generator, width, threshold, max_words):
    """The lecture's rules, in lists, run until the beam is empty."""
    beam, finished = [()], {}
    while beam:
        length = len(beam[0])
        words = [EOR] * (length > 0) + list(range(3, 9)) * (length < max_words)
        totals = {(*ids, word): sum(word_scores(generator, 0, [*ids, word])) for ids in beam for word in words}
        ranked = sorted(totals, key=totals.get, reverse=True)
        if threshold is None:
            kept = ranked[: width - len(finished)]
        else:
            kept = [ids for ids in ranked[:width] if totals[ids] >= totals[ranked[0]] - threshold]
        finished |= {generator.tokenizer.decode(ids): totals[ids] for ids in kept if ids[-1] == EOR}
        beam = [ids for ids in kept if ids[-1] != EOR]
    return pd.Series(finished)


def ranked(totals, penalty):
    return (totals / (totals.index.str.count(" ") + 2) ** penalty).sort_values(ascending=False)


@pytest.mark.parametrize("penalty", [0.0, 0.7, 2.0])
@pytest.mark.parametrize("options", [{"decoder": "beam"}, {"decoder": "variable-beam", "beam_threshold": 99}])
def test_a_wide_enough_beam_finds_what_brute_force_finds(make, options, penalty):
    generator = make(generated_words=3)
    expected = ranked(every_review(generator, 1, 3), penalty).head(12)
    found = generator.generate(1, 12, beam_width=300, length_penalty=penalty, **options)
    assert found["text"].tolist() == expected.index.tolist()
    np.testing.assert_allclose(found["score"], expected)


@pytest.mark.parametrize("penalty", [0.0, 1.0])
@pytest.mark.parametrize("n", [1, 50])
@pytest.mark.parametrize(("width", "threshold"), [(2, None), (7, None), (30, 0.8), (4, 3)])
def test_a_narrow_beam_follows_the_lectures_rules(make, width, threshold, n, penalty):
    generator = make(generated_words=5)
    generator.model.output_bias.data[EOR] += 1
    expected = ranked(plain_beam(generator, width, threshold, 5), penalty)
    decoder = "variable-beam" if threshold else "beam"
    found = generator.generate(
        0, n, decoder=decoder, beam_width=width, beam_threshold=threshold, length_penalty=penalty
    )
    assert found["text"].tolist() == expected.index[:n].tolist()
    assert threshold or len(expected) == width


@pytest.mark.parametrize(
    "options",
    [
        {"decoder": "beam", "beam_width": 1},
        {"decoder": "variable-beam", "beam_width": 1},
        {"decoder": "variable-beam", "beam_threshold": 0},
        {"temperature": 1e-30},
        {"top_p": 1e-30},
    ],
)
def test_the_narrowest_choice_is_greedy(make, options):
    generator, common = make(generated_words=9), {"n": 1, "prefix": ["", "a", "f e d"], "no_repeat": 2}
    greedy = generator.generate(decoder="greedy", **common)["text"]
    assert greedy.nunique() > 2 and generator.generate(**options, **common)["text"].equals(greedy)


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_decoders_score_is_the_score_of_its_output(make, decoder):
    generator = make(generated_words=4, allow_unknown=True, temperature=2, top_k=0)
    generator = replace(generator, tokenizer=Words(tuple("a.c,e!")))
    written = generator.generate(1, 30, decoder=decoder, prefix=["", "A, Zebra!  c ", "Zebra."])
    unknown = replace(generator, cleaned=True).generate(1, 30, decoder=decoder)
    for rows in (written, unknown):
        np.testing.assert_allclose(rows["log_likelihood"], generator.score(rows["text"], 1)["log_likelihood"])


@pytest.mark.parametrize("decoder", DECODERS[1:])
def test_a_search_gives_the_same_alone_and_in_a_batch(make, decoder):
    generator, prefixes = make(generated_words=7), ["a b c d e f a", "b", "c c"]
    generator.model.output_bias.data[EOR] += 1
    alone = [generator.generate(c, 3, decoder=decoder, prefix=text) for c in (0, 1) for text in prefixes]
    together = generator.generate([0, 1] * 40, 3, decoder=decoder, prefix=prefixes)  # more than one batch
    pd.testing.assert_frame_equal(together, pd.concat(alone * 40, ignore_index=True))


def test_whole_reviews_are_sampled_as_often_as_the_model_says(make):
    generator = make(top_k=0, generated_words=2)
    generator.model.output_bias.data[[PAD, UNK]] = -50
    written = generator.generate(0, 30_000, prefix="c")["text"].value_counts(normalize=True)
    for text, share in written.items():
        ids = [*generator.tokenizer.encode(text), EOR][:3]  # after two new words the end is forced
        assert share == pytest.approx(math.exp(sum(word_scores(generator, 0, ids)[1:])), abs=0.008)
    assert len(written) > 30


@pytest.mark.parametrize("token", [PAD, EOR, UNK])
@pytest.mark.parametrize(
    "options",
    [
        *({"decoder": decoder, "no_repeat": n} for decoder in DECODERS for n in (0, 1)),
        *({"temperature": t, "top_p": p} for t in (1e-300, 100) for p in (1e-300, 0.999999)),
        {"top_k": 10**9},
        {"decoder": "beam", "beam_width": 1_000, "length_penalty": 10},
    ],
)
def test_no_setting_gives_nan_a_blank_review_or_a_special_token(make, token, options):
    generator = make(top_k=0, generated_words=8)
    generator.model.float().output_bias.data[token] = 200
    written = generator.generate("all", 20, **options)
    assert written["text"].str.fullmatch("[a-f]( [a-f]){0,7}").all() and set(written["cluster"]) == {0, 1}
    assert np.isfinite(written.select_dtypes("number")).all(axis=None)


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("n", [1, 2, 3])
def test_no_repeat_blocks_runs_of_that_length_and_no_shorter(make, decoder, n):
    def repeats(length, **options):
        texts = generator.generate("all", 20, decoder=decoder, prefix="a b", **options)["text"].str.split()
        runs = [[tuple(words[i : i + length]) for i in range(len(words) - length + 1)] for words in texts]
        return any(len(set(some)) < len(some) for some in runs)

    generator = make(generated_words=20)
    generator.model.output_bias.data[EOR] = -200
    assert repeats(n) and not repeats(n, no_repeat=n)
    assert n == 1 or decoder != "sample" or repeats(n - 1, no_repeat=n)


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_prefix_conditions_the_model_and_stays_as_typed(make, decoder):
    def rest(prefix):
        written = generator.generate(0, 10, decoder=decoder, prefix=prefix)
        assert written["text"].str.startswith(prefix).all() and (written["prefix"] == prefix).all()
        return written["text"].str.removeprefix(prefix).tolist(), written["log_likelihood"].tolist()

    generator = make(generated_words=5)
    assert rest("<b>A</b>  Zébra B") == rest("a <UNK> b") != rest("a c b")


def test_top_p_alone_lifts_the_saved_top_k(make):
    assert make(top_k=1).generate(0, 20, top_p=0.9)["text"].nunique() > 5


@pytest.mark.parametrize("words_at_once", [1, 12, 1_000])
def test_scores_by_word_and_in_total_are_the_models(make, monkeypatch, words_at_once):
    monkeypatch.setattr(scoring, "WORDS_AT_ONCE", words_at_once)
    generator, texts = make(), {"A zebra": [3, UNK, EOR], "f e d c b": [8, 7, 6, 5, 4, EOR], "c": [5, EOR]}
    expected = [word_scores(generator, cluster, ids) for ids in texts.values() for cluster in (0, 1)]
    totals, words = generator.score(list(texts), "all"), generator.score(list(texts), "all", by_word=True)
    np.testing.assert_allclose(words["log_likelihood"], np.concatenate(expected))
    np.testing.assert_allclose(totals["log_likelihood"], [sum(scores) for scores in expected])
    np.testing.assert_allclose(totals["perplexity"], [math.exp(-np.mean(scores)) for scores in expected])
    assert words[["word", "known"]].head(3).to_numpy().tolist() == [["a", True], ["zebra", False], ["<EOR>", True]]


def test_without_a_cluster_the_score_is_under_the_likeliest(make):
    generator, texts = make(), list("abcdef")
    both = generator.score(texts, "all")
    likelihood = np.exp(both["log_likelihood"])
    np.testing.assert_allclose(both["probability"], likelihood / likelihood.groupby(both["text"]).transform("sum"))
    guesses = generator.score(texts)
    pd.testing.assert_frame_equal(guesses, both[both["probability"] > 0.5].reset_index(drop=True))
    assert set(guesses["cluster"]) == {0, 1} and "probability" not in generator.score(texts, 0)
    assert generator.score([]).empty


def test_text_is_read_with_the_runs_own_tokenizer_and_never_cut(make):
    def words(generator, text):
        return generator.score(text, 0, by_word=True)["word"].tolist()[:-1]

    generator = replace(make(), tokenizer=Words(("a", "b", "c", "d", "e", ".")))
    assert words(generator, "A. B. . C.") == ["a", ".", "b", ".", "c", "."]
    assert words(generator, ". a . .") == [".", "a", ".", "."], "as the model might have written it"
    assert words(replace(generator, tokenizer=replace(generator.tokenizer, splitting="whitespace")), "A. B") == [
        "A.",
        "B",
    ]


@pytest.mark.parametrize(("text", "message"), [("", "no word"), (None, "Give only strings"), ("a " * 10_001, "10,000")])
def test_a_text_that_cannot_be_scored_is_named(make, text, message):
    with pytest.raises(InputError, match=message):
        make().score(["a", text])


def test_a_table_is_not_taken_for_its_column_names(make):
    with pytest.raises(InputError, match="one of its columns"):
        make().score(make().generate())


def test_a_new_decoder_takes_a_class_and_a_line_of_the_table(make, monkeypatch):
    @dataclass(frozen=True)
    class MinP(WordByWord):
        min_p: float = 0.1

        def choose(self, log_p, draws):
            return pick(log_p.where(log_p >= log_p.amax(1, keepdim=True) + math.log(self.min_p), -torch.inf), draws)

    monkeypatch.setitem(decoders.DECODERS, "min-p", MinP)
    generator = make(generated_words=5)
    assert generator.generate(0, 20, decoder="min-p")["text"].nunique() > 5
    assert {*generator.generate(0, 20, decoder="min-p", min_p=1)["text"]} == {
        *generator.generate(0, decoder="greedy")["text"]
    }
    with pytest.raises(InputError, match=r"sample takes no min_p.*choose min-p"):
        generator.generate(min_p=1)
