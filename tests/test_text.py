from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviewlm.lstm.vocabulary import UNK, Vocabulary
from reviewlm.text.cleaning import clean, tokenise


@pytest.mark.parametrize(
    ("raw", "cleaned"),
    [
        ("Works GREAT!", "works great !"),
        ("Loud.<br /><br />Clear.", "loud . clear ."),
        ('<a href="x.html" class=big>See</a> it<!-- note -->', "see it"),
        ("lasts <a week, costs >$5 <3", "lasts a week , costs $ 5 3"),
        ("salt &amp; pepper&nbsp;don&#39;t &quot;match&quot;", "salt & pepper don't match"),
        ("It’s “fine”, isn´t it", "it's fine , isn't it"),
        ("Too small.Sent it back.it was slow", "too small . sent it back . it was slow"),
        ("$1,299.50 for 3.5 stars, 8/10 at 10:30", "$ 1,299.50 for 3.5 stars , 8/10 at 10:30"),
        ("Mr. Lee, e.g. in the U.S., likes example.com", "mr. lee , e.g. in the u.s. , likes example.com"),
        ("What?!! No . . . way… well-made -- (really)", "what ? no . way ... well-made really"),
        ("Très bon. Größe passt. Отлично!", "très bon . größe passt . отлично !"),
        ("Cafe\u0301", "café"),
        ("बहुत अच्छा है। 很好。ممتاز", "बहुत अच्छा है । 很好 。 ممتاز"),
        ("Love it😍👍🏽", "love it 😍 👍🏽"),
        ("one\r\ntwo\tthree", "one two three"),
        ("None", "none"),
        ("\x1b[32mgreen\x1b[0m", "green"),
        ("... ?! <p></p>", ""),
    ],
)
def test_cleaning(raw, cleaned):
    assert clean(raw) == cleaned


@pytest.mark.parametrize(
    ("limits", "cleaned"),
    [
        ({"sentences": 1}, "dr. no costs 4.50 !"),
        ({"sentences": 2}, "dr. no costs 4.50 ! worth it ."),
        ({"sentences": 0}, "dr. no costs 4.50 ! worth it . buy two"),
        ({"max_words": 8}, "dr. no costs 4.50 ! worth it ."),
        ({"max_words": 7}, "dr. no costs 4.50 !"),
        ({"max_words": 3}, "dr. no costs"),
    ],
)
def test_limits_keep_whole_sentences_where_they_can(limits, cleaned):
    assert clean("Dr. No costs 4.50!! Worth it.Buy two", **limits) == cleaned


def test_the_whitespace_tokenizer_keeps_tokens_as_they_are():
    assert clean(" It 's  <b> `` Fine '' ", tokenizer="whitespace") == "It 's <b> `` Fine ''"


@given(st.text() | st.text("aUs.'’-1,$&;<>/ !é😀"))
def test_cleaning_twice_changes_nothing(text):
    assert clean(clean(text)) == clean(text)


def test_the_vocabulary_holds_the_most_frequent_words():
    vocabulary = Vocabulary.build(["b a c", "a b a", "<EOR> <EOR> <EOR> <EOR>"], 2)
    assert vocabulary.words == ("a", "b")
    assert vocabulary.decode(vocabulary.encode("b c a")) == "b <UNK> a"
    assert vocabulary.encode("<EOR> <PAD>") == [UNK, UNK]
    assert vocabulary.unknown_rate(["a c", "b a"]) == 0.25


REVIEWS = st.text() | st.lists(st.sampled_from(["a", "Dr.", "é", "3.5", ".", "!?", "<br>", "😀", "да", "$"])).map(
    " ".join
)


@given(REVIEWS, st.sampled_from(["words", "whitespace"]), st.integers(0, 3), st.integers(1, 9))
def test_the_limits_only_ever_cut_the_end_off(text, tokenizer, sentences, max_words):
    whole = clean(text, tokenizer=tokenizer).split()
    kept = clean(text, tokenizer=tokenizer, sentences=sentences, max_words=max_words).split()
    assert kept == whole[: len(kept)] and len(kept) <= max_words and bool(kept) == bool(whole)


@given(REVIEWS)
def test_a_token_is_one_lower_case_piece(text):
    assert all(token.split() == [token] and token == token.lower() for token in tokenise(text))


@given(
    st.lists(st.text("abcdefg", min_size=1), min_size=1), st.sampled_from([" ", "\n", "<br />", "&nbsp;", " (", '" '])
)
def test_no_word_is_lost_whatever_stands_between(words, between):
    assert list(tokenise(between.join(words).upper().replace("NBSP", "nbsp"))) == words


@given(st.lists(REVIEWS.map(clean), max_size=5), st.integers(1, 12))
def test_the_vocabulary_gives_back_what_it_knows_and_knows_the_commonest(texts, size):
    vocabulary, counts = Vocabulary.build(texts, size), Counter(" ".join(texts).split())
    assert sorted(counts[word] for word in vocabulary.words) == sorted(counts.values())[-size:]
    for text in texts:
        expected = [word if word in vocabulary.words else "<UNK>" for word in text.split()]
        assert vocabulary.decode(vocabulary.encode(text)).split() == expected


@pytest.mark.parametrize("marker", ["<|startoftext|>", "<|im_end|>", "<｜end▁of▁sentence｜>", "[CLS]", "<bos>", "<s>"])
def test_a_language_models_marker_is_no_word(marker):
    assert clean(f"{marker}Fine{marker} kettle") == "fine kettle"


@pytest.mark.parametrize(
    ("raw", "first"),
    [
        ("It is 3 ft. long. Good.", "it is 3 ft long ."),
        (
            "A 12 fl. oz. can (2 lbs.) at 5 in. by 3 in., roughly. Good.",
            "a 12 fl oz can 2 lbs at 5 in by 3 in , roughly .",
        ),
        ("Chanel No. 5 since Oct. 3 for Rs. 500. Good.", "chanel no 5 since oct 3 for rs 500 ."),
        ("A 6 ft. USB cable, plugs etc. are there. Good.", "a 6 ft usb cable , plugs etc are there ."),
        ("It weighs 3 lbs. That is heavy.", "it weighs 3 lbs ."),
        ("plug it in. it works.", "plug it in ."),
        ("Faults? No. 5 stars.", "faults ?"),
        ("Just say no. 2 stars.", "just say no ."),
    ],
)
def test_a_stop_after_an_abbreviation_ends_a_sentence_only_before_a_new_one(raw, first):
    assert clean(raw, sentences=1) == first
