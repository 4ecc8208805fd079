"""The choice among drafts, the critic behind it, and the cues of a synthetic review."""

import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from torch.testing import assert_close

from reviewlm.decoding.hypotheses import Hypothesis
from reviewlm.fluent import critic, cues
from reviewlm.fluent.backbone import Backbone
from reviewlm.jobs.allotment import allot
from reviewlm.settings import PRESETS
from reviewlm.writer.rejection import Draft, Prompt, best_of

ONE, OTHER = (Prompt(cluster, "", "", ()) for cluster in range(2))


@pytest.fixture
def backbone(tiny_backbone):
    return Backbone.load(str(tiny_backbone), "cpu")


def chosen(prompts, merits):
    """Each draft's text is its merit."""

    def write(asked):
        found = [merits[prompt].pop(0) for prompt in asked]
        return [Draft(prompt, Hypothesis([], 0, merit=x), str(x)) for prompt, x in zip(asked, found, strict=True)]

    return [float(draft.text) for draft in best_of(2, write, prompts)]


def test_each_prompt_gets_its_own_best_in_the_order_of_writing():
    assert chosen([ONE, OTHER, ONE], {ONE: [1, 4, 2, 5, 3], OTHER: [-3, -1, -2]}) == [4, -1, 5]


def test_a_repeat_is_the_last_resort():
    assert chosen([ONE, ONE], {ONE: [9, 9, 1, 9, 2]}) == [9, 2]
    assert chosen([ONE, ONE], {ONE: [9] * 5}) == [9, 9]


@torch.inference_mode()
def test_the_critic_reads_a_text_as_it_was_written(backbone):
    prompt, texts = [5, 9, 30, 7], torch.randint(3, 300, (11, 6), generator=torch.Generator().manual_seed(0))
    writing, summed = backbone.continuations(torch.tensor([prompt]), torch.zeros(11, dtype=torch.long)), 0
    for tokens in texts.T:
        writing.append(tokens)
        summed += critic.features(writing.middle)
    assert_close(critic.read(backbone.network, prompt, texts.tolist())[0], summed, rtol=1e-4, atol=1e-4)


@torch.inference_mode()
def test_prompts_that_share_all_but_their_end_are_read_rightly(backbone):
    prompts = torch.tensor([[*start, *end] for start in ([5, 9, 30], [5, 8, 31]) for end in ([40, 7], [41, 7])])
    which = torch.tensor([3, 0, 1, 1, 2])
    shared, apart = (backbone.continuations(prompts, which, own=own).logits for own in (2, 0))
    assert_close(shared, apart, rtol=1e-4, atol=1e-4)


def test_an_unknown_backbone_has_no_critic(backbone):
    assert backbone.critic is None


@pytest.mark.slow
@torch.inference_mode()
def test_the_critic_puts_sense_above_nonsense():
    backbone = Backbone.load(PRESETS["quick"]["backbone"], "cpu")
    sound = ["The kettle boils fast and looks good. I would buy it again.", "A dull film, and the acting is no better."]
    odd = ["I boiled my uncle in 1932, and the ticket was his shoe.", "The film is a film that is not the film of it."]
    texts = [backbone.tokenizer.encode(" " + text) for text in sound + odd]
    prompt = [*backbone.tokenizer.start, *backbone.tokenizer.encode("Review: Works well, and came on time.\n\nReview:")]
    sense = critic.sense(backbone.critic, *critic.read(backbone.network, prompt, texts))
    assert sense[:2].min() > sense[2:].max()


def test_cues_are_common_words_of_like_reviews(backbone, rng):
    library = backbone.tokenizer
    pieces = (piece[1:] for piece in library.decode_each([[i] for i in range(len(library))]) if piece[0] == " ")
    words = sorted({one for one in pieces if len(one) > 2 and one.isalpha() and one.islower()} - ENGLISH_STOP_WORDS)
    words = [word for word in words if len(library.encode(" " + word)) == 1]
    rare, low, high = words[0], words[1:7], words[7:13]
    texts = [" ".join(some) + " the" * 40 for side in (low, high) for some in itertools.combinations(side, 4)]
    texts[0] += f" {rare}"
    made = cues.Cues(pd.Series(texts), np.c_[[0] * 30, [0] * 15 + [1] * 15], library)
    drawn = [library.decode(made.drawn(np.array([0, 0]), rng)).split() for _ in range(60)]
    assert set(itertools.chain(*drawn)) - {cues.NONE} == set(low) and set(map(len, drawn)) == {cues.SLOTS}


def allotted(drafts, slots):
    """The rounds that are asked for, where a draft's merit is its slot."""
    rounds = []
    allot(drafts, slots, lambda asked: rounds.append(asked) or zip(asked, asked, strict=True))
    return rounds


@pytest.mark.parametrize(("drafts", "n"), [(1, 1_000), (3, 7), (3, 101), (3, 1_001), (6, 333)])
def test_a_table_gets_as_many_drafts_as_it_asks_for_and_every_row_has_one(drafts, n):
    rounds = allotted(drafts, range(n))
    assert sum(map(len, rounds)) == drafts * n and set(rounds[0]) == set(range(n))


def test_later_drafts_go_to_the_rows_whose_best_is_worst():
    assert [max(asked) for asked in allotted(3, range(600))] == [599, 399, 200, 100]
    assert allotted(3, range(5)) == [[*range(5)] * 3]
