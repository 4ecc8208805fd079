"""Reviews as they were written, for `fluent` to learn from; and the rules that keep its sentences whole."""

import pytest
import torch

from reviewlm.decoding.step import GRACE, RUN_ON, STOP, Prose
from reviewlm.text.cleaning import clean
from reviewlm.text.original import as_written
from reviewlm.text.vocabulary import EOR


@pytest.mark.parametrize(
    ("original", "expected"),
    [
        ('Mr. Lee said "Wow!" I <b>agree</b> (mostly). Third one.', 'Mr. Lee said "Wow!" I agree (mostly).'),
        ("One.<br /><br />It’s 3.5 &amp; up!!! Three.", "One. It's 3.5 & up!!!"),
        ("İSTANBUL İyi. Çok İyi. Son.", "İSTANBUL İyi. Çok İyi."),
        ("it came tokenised , i fear .", "It came tokenised, I fear."),
    ],
)
def test_the_cut_falls_where_the_cleaned_forms_did(original, expected):
    assert as_written(original, clean(original, sentences=2), {"i": "I"}) == expected


WORD, OTHER, COMMA, FULL_STOP = 3, 4, 5, 6


def allowed(words, left=100, stop=-1.0, prompt=(0,) * 6):
    ids = torch.arange(7)
    prose = Prose((ids == WORD) | (ids == OTHER), ids == FULL_STOP, torch.tensor([prompt]))
    log_p = torch.tensor([[-torch.inf, 0, -torch.inf, 0, 0, 0, stop]])
    prose.restrict(log_p, torch.tensor([words], dtype=torch.long), torch.tensor([0]), torch.tensor([left]))
    return set(ids[log_p[0].isfinite()].tolist())


def test_a_review_opens_with_a_word_and_ends_only_after_a_stop():
    assert allowed([]) == {WORD, OTHER} and EOR not in allowed([WORD, COMMA]) and EOR in allowed([WORD, FULL_STOP])


def test_a_sentence_that_is_overdue_takes_the_first_stop_that_fits():
    run_on = [COMMA] * RUN_ON
    assert allowed([WORD], left=GRACE) == allowed(run_on) == {FULL_STOP} and WORD in allowed(run_on[1:])
    assert WORD in allowed([WORD], left=GRACE, stop=-STOP - 1)
    assert allowed([WORD], left=5, stop=-STOP - 1) == allowed([WORD], left=1, stop=-40) == {FULL_STOP}
    assert allowed([WORD, FULL_STOP], left=GRACE) == {EOR}


def test_it_may_not_copy_six_tokens_of_its_prompt():
    prompt = (WORD, COMMA, WORD, WORD, COMMA, OTHER)
    assert OTHER not in allowed(prompt[:5], prompt=prompt) and OTHER in allowed(prompt[1:5], prompt=prompt)
