"""Reviews as they were written, for `fluent` to learn from; and the rules that keep its sentences whole."""

from functools import partial

import pandas as pd
import pytest
import torch

from reviewlm.decoding.processors import Step, apply
from reviewlm.fluent import prose
from reviewlm.fluent.backbone import Backbone
from reviewlm.fluent.prose import GRACE, RUN_ON, STOP
from reviewlm.fluent.setup import with_written
from reviewlm.fluent.subwords import Subwords
from reviewlm.lstm.vocabulary import EOR
from reviewlm.text.cleaning import clean
from reviewlm.text.original import as_written


@pytest.mark.parametrize(
    ("original", "expected"),
    [
        ('Mr. Lee said "Wow!" I <b>agree</b> (mostly). Third one.', 'Mr. Lee said "Wow!" I agree (mostly).'),
        ("One.<br /><br />It’s 3.5 &amp; up!!! Three.", "One. It's 3.5 & up!!!"),
        ("İSTANBUL İyi. Çok İyi. Son.", "İSTANBUL İyi. Çok İyi."),
        ("<|startoftext|>It is 3 ft. long. No. 5 fits. Third.", "It is 3 ft. long. No. 5 fits."),
        ("it came tokenised , i fear .", "It came tokenised, I fear."),
    ],
)
def test_the_cut_falls_where_the_cleaned_forms_did(original, expected):
    assert as_written(original, clean(original, sentences=2), {"i": "I"}) == expected


WORD, OTHER, COMMA, FULL_STOP = 3, 4, 5, 6


def allowed(words, left=100, stop=-1.0, end=0.0, prompt=(0,) * 6, sentences=0):
    ids = torch.arange(7)
    rules = [
        partial(prose.opening, opens=(ids == WORD) | (ids == OTHER)),
        partial(prose.no_copying, prompts=torch.tensor([prompt]), rare=ids[:0]),
        partial(prose.whole_sentences, closes=ids == FULL_STOP, count=lambda row: row.count(FULL_STOP), most=sentences),
    ]
    step = Step(torch.tensor([words], dtype=torch.long), torch.tensor([0]), torch.tensor([left]))
    log_p = apply(rules, step, torch.tensor([[-torch.inf, end, -torch.inf, 0, 0, 0, stop]]))
    return set(ids[log_p[0].isfinite()].tolist())


def test_a_review_opens_with_a_word_and_ends_only_after_a_stop():
    assert allowed([]) == {WORD, OTHER} and EOR not in allowed([WORD, COMMA]) and EOR in allowed([WORD, FULL_STOP])


def test_a_sentence_that_is_overdue_takes_the_first_stop_that_fits():
    run_on = [COMMA] * RUN_ON
    assert allowed([WORD], left=GRACE) == allowed(run_on) == {FULL_STOP} and WORD in allowed(run_on[1:])
    assert WORD in allowed([WORD], left=GRACE, stop=-STOP - 1)
    assert allowed([WORD], left=5, stop=-STOP - 1) == allowed([WORD], left=1, stop=-40) == {FULL_STOP}
    assert allowed([WORD, FULL_STOP], left=GRACE) == {EOR}


def test_it_writes_no_more_sentences_than_it_learnt_from_but_goes_on_after_an_abbreviation():
    two = [WORD, FULL_STOP, OTHER, FULL_STOP]
    assert allowed(two, sentences=2) == {EOR} and WORD in allowed(two, sentences=3) & allowed(two)
    assert WORD in allowed(two, sentences=2, end=-8) & allowed(two, left=GRACE, end=-8)


@pytest.fixture
def subwords(tiny_backbone):
    return Subwords.build(Backbone.load(str(tiny_backbone), "cpu").tokenizer, [], {"tokenizer": "whitespace"})


@pytest.mark.parametrize("text", ["Суп вкусный.", "¡Qué rico!", "很好吃。", "5 stars."])
def test_a_review_may_open_in_any_script(subwords, text):
    ids = [token for token in subwords.encode(text) if subwords.pieces[token] != " "]
    assert subwords.opens[ids[0]] and subwords.write("", subwords.encode(text)) == text


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("A film by J.", 0),
        ("It stars Mr.", 0),
        ("It is 3 ft.", 0),
        ("It is 3 ft. long.", 1),
        ("I saw 'M.", 0),
        ("Some films (i.", 0),
        ('People say, "I hate it.', 0),
        ('People say, "I hate it." I don\'t.', 2),
        ('Mr. Lee paid $3.50 (too much) for 10" of DVDs.', 1),
    ],
)
def test_a_stop_in_the_middle_of_a_sentence_ends_no_review(subwords, text, sentences):
    assert subwords.sentences(subwords.encode(text)) == sentences


def test_a_prefix_that_ends_in_a_space_gets_no_second_and_none_before_a_comma(subwords):
    assert subwords.write("My ", subwords.encode("soup")) == "My soup"
    assert subwords.write("My soup ", subwords.encode("soup, too")[1:]) == "My soup, too"


def test_a_copy_of_a_tokenised_review_is_seen_to_be_one(subwords):
    reviews = pd.DataFrame({"text": ["Great soup .", "it was n't hot ."], "cluster": 0, "split": "train"})
    written = with_written(reviews, None, {})["written"]
    assert [subwords.cleaned("", subwords.encode(text)) for text in written] == reviews["text"].tolist()


def test_it_may_not_copy_six_tokens_of_its_prompt():
    prompt = (WORD, COMMA, WORD, WORD, COMMA, OTHER)
    assert OTHER not in allowed(prompt[:5], prompt=prompt) and OTHER in allowed(prompt[1:5], prompt=prompt)
