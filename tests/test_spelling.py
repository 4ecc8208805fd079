import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviewlm.lstm.vocabulary import Vocabulary
from reviewlm.text.cleaning import clean
from reviewlm.text.spelling import spell, usual_spellings

TOKENS = "a i dvd mr. it's 3 3.5 ß . ! ? , : ... $ % / & + 😀 com"
SPELLINGS = {"i": "I", "dvd": "DVD", "iphone": "iPhone"}


@pytest.mark.parametrize(
    "written",
    [
        "I paid $9.99 for the DVD, and it broke. Never again!",
        "iPhone cases: 50% off... why? Black/white, 8/10.",
        "Très bon; à bientôt.",
    ],
)
def test_cleaned_text_reads_again_as_it_was_written(written):
    assert spell(clean(written).split(), SPELLINGS) == written


@pytest.mark.parametrize(
    ("typed", "words", "rest"),
    [("My", "dvd .", " DVD."), ("Good", ", i say", ", I say"), ("Bad. ", "so bad", "So bad"), ("Fine", "", "")],
)
def test_words_join_what_was_typed(typed, words, rest):
    assert spell(words.split(), SPELLINGS, typed) == rest


@given(st.lists(st.sampled_from(TOKENS.split()), min_size=1))
def test_spelling_keeps_every_word_and_puts_no_space_before_a_stop(words):
    written = spell(words, SPELLINGS)
    assert re.findall(r"\w+", written.casefold()) == re.findall(r"\w+", " ".join(words).casefold())
    assert written and not re.search(r" [.,!?:]", written)


def test_stray_punctuation_spoils_nothing_else():
    assert spell([",", "i", "met", "mr", ".", ".", "...", "so", "i", "left"], SPELLINGS) == "I met mr. So I left"


def test_capitals_are_learnt_from_mid_sentence_alone():
    raw = ["Great fun, says Tom Hanks on DVD. Great stuff, the BEST."] * 2 + ["the best dvd, the best on DVD"]
    vocabulary = Vocabulary.build(map(clean, raw), 99)
    learnt = {word: form for word, form in usual_spellings(raw, vocabulary).items() if word in vocabulary}
    assert learnt == {"tom": "Tom", "hanks": "Hanks", "dvd": "DVD"}


def test_readable_reviews_never_hold_an_unknown_word(make):
    generator = make(top_k=0, allow_unknown=True)
    generator = replace(generator, tokenizer=generator.tokenizer.with_spellings([]))
    written = generator.generate(0, 50)["text"]
    assert written.str[0].str.isupper().all() and not written.str.contains("unk", case=False).any()
