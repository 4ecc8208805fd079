"""The screen for personal details and copies."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest

from reviewlm.clusters import description
from reviewlm.privacy.screen import Screen
from reviewlm.report import display, findings
from reviewlm.report import stage as staging
from reviewlm.settings import Settings, from_preset
from reviewlm.text.cleaning import clean

CASES = pd.read_csv(Path(__file__).with_name("personal_details.csv"))
NAMES = Settings().name_model
REAL = [f"Book {i} came from Amazon, and I got it on amazon.com. It is great, I think." for i in range(5)]
REAL += ["The lid of the kettle came off in my hand on the very first morning, and the shop never wrote back to me."]
MORE = ["My name is Hope Silver.", "I hope the silver one is better.", "I hope so.", "WILL SMITH FROM SUPPORT WAS RUDE"]
MORE += ["I love my Rosa, and the Rosa plays music.", "We have this Rosa.", "Rosa is a great help to me."]


def leaks(text):
    return [secret for secret in CASES["must_not_show"] if secret.casefold() in text.casefold()]


@pytest.fixture(scope="module")
def planted(toy_written):
    """Each detail in ten reviews."""
    added = [*CASES["text"].tolist() * 10, *MORE]
    return [f"{text} {more}" for text, more in zip(toy_written["text"], added, strict=False)]


@pytest.fixture(scope="module")
def screen(planted):
    return Screen(planted, NAMES, products=["Jamie Oliver Frying Pan"])


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Ask me at kim.r@example.org about it.", "Ask me at [e-mail] about it."),
        ("Ask kim (at) example.org, or kim at example dot com.", "Ask [e-mail], or [e-mail]."),
        ("See www.example.net/kim or kimcooks.shop for photos.", "See [link] or [link] for photos."),
        ("See amazon.com/profile/kim now.", "See [link] now."),
        ("Ring (415) 555-0132 any time.", "Ring [number] any time."),
        ("Ring +49 30 901820, 020 7946 0018 or 9123 4567.", "Ring [number], [number] or [number]."),
        (
            "Write to “kim@posteo.de”, [kim7@gmail.com] or *o'brien@x.com*.",
            "Write to “[e-mail]”, [[e-mail]] or *[e-mail]*.",
        ),
        ("help!kim@gmail.com😀 or 邮箱：kim88@qq.com。", "help![e-mail]😀 or 邮箱：[e-mail]。"),
        ("It is kim7 at gmail.com, kim7 @ web.de or kim7@gmail.con", "It is [e-mail], [e-mail] or [e-mail]"),
        ("Ring 020 - 7946 - 0958 or (030) / 901 820 11.", "Ring [number] or [number]."),
        ("We stayed 12/03/2024 - 15/03/2024, and again 2024-05-01 - 2024-05-03.", None),
        ("It lasts 1000 - 2000 hours.", None),
        ("Ring 020–7946–0958.", "Ring [number]."),
        ("I got 2 @ 3.99 each, and a kit at amazon.com.", None),
        ("Find me as @kim_r there.", "Find me as [e-mail] there."),
        ("My order was 112-3456789-0123456.", "My order was [number]."),
        ("It cost $1,299.99 on 12/03/2024 at Amazon.com, and fits 2015-2018 cars.", None),
        ("It was great.it fits.Best of all, I looked at the dot on it.", None),
    ],
)
def test_addresses_and_numbers_are_masked(text, shown):
    assert Screen(REAL, "").mask([text], quoted=True) == [shown or text]


def test_each_planted_detail_is_masked_in_any_form(screen):
    written, cleaned = CASES["text"].tolist(), CASES["text"].map(clean).tolist()
    assert len(leaks(" ".join(written))) == 8
    assert not leaks(" ".join(screen.mask(written, quoted=True) + screen.mask(cleaned) + screen.mask_words(cleaned)))
    assert not leaks(" ".join(Screen([], NAMES).mask(written)))
    assert screen.mask(written[4:7]) == [
        "THANK YOU [name] FOR SENDING A NEW ONE.",
        "the driver, [name], left it in the rain.",
        "It was left at [address], and not at my door.",
    ]


@pytest.mark.parametrize(
    "address",
    [
        "Hauptstrasse 17, 10827 Berlin",
        "Flat 3, 12B Quarry Road, Leeds LS6 2AB",
        "4410 N Maple Dr Springfield IL 62704",
        "Calle Mayor 12, 28013 Madrid",
    ],
)
def test_an_address_is_masked_whole(screen, address):
    assert screen.mask([f"I live at {address}, and it came late."], quoted=True) == [
        "I live at [address], and it came late."
    ]


def test_a_person_is_not_excused_as_a_product():
    texts = [
        "This Kevin Oduya guy was rude.",
        "This Kevin Oduya hung up.",
        "My Kevin Oduya.",
        "The driver Mike was rude.",
    ]
    screen = Screen(texts, NAMES, products=["Baker Mike Bread Mix"])
    assert all("[name]" in text for text in screen.mask(texts, quoted=True))
    assert screen.mask(["Baker Mike Bread Mix"]) == ["Baker Mike Bread Mix"]


def test_a_customers_name_does_not_mask_a_word_of_ours():
    real, ours = ["Thanks to Robert Plant for the help."], ["A bias that we plant"]
    assert Screen(real, NAMES).mask_words(ours) == ["A bias that we [name]"]
    assert Screen(real, NAMES, our_words=findings.our_words("08_exposure_bias")).mask_words(ours) == ours


def test_a_notebook_needs_no_template(monkeypatch, tmp_path):
    with_template = findings.our_words("08_exposure_bias")
    (tmp_path / "shared.jinja").write_text("zebra")
    monkeypatch.setattr(findings, "_FOLDER", tmp_path)
    assert findings.source("08_exposure_bias") == ["zebra"]
    assert {"zebra", "stage"} <= findings.our_words("08_exposure_bias") < with_template | {"zebra"}


def test_word_salad_loses_the_words_of_a_detail_and_no_others(screen):
    salad = "the dalgaard soup was larkspur very hope silver , i hope 7946 tasty"
    assert screen.mask_words([salad]) == ["the [name] soup was [address] very [name] , i hope [number] tasty"]


def test_a_brand_or_a_product_is_no_person(screen):
    texts = ["Rosa is a great help to me.", "I asked Alexa for help.", "Jamie Oliver never lets me down."]
    assert screen.mask(texts, quoted=True) == texts
    assert Screen([], NAMES).mask(texts[::2]) == ["[name] is a great help to me.", "[name] never lets me down."]


def test_public_reviews_need_no_mask(planted):
    public = Screen(planted, "no/such-model", public=True)
    assert public.mask(planted) == public.mask_words(planted) == planted and public.copies(planted).all()


def test_a_run_that_saved_the_cased_model_gets_one_that_reads_any_case():
    assert Settings(name_model="dslim/bert-base-NER").name_model == NAMES


def test_no_cluster_is_named_by_a_detail(screen, planted):
    reviews = pd.DataFrame({"text": map(clean, planted[:80]), "cluster": list(range(8)) * 10, "distance": 0.0})
    assert len(leaks(" ".join(description.describe(reviews, 8)["keywords"]))) >= 5
    described = description.describe(reviews, 8, screen.mask_words)
    assert not leaks(" ".join([*described["keywords"], *described["name"]])) and "driver" in described["keywords"][5]


def test_all_that_a_stage_shows_passes_the_screen(planted, tmp_path, monkeypatch):
    shown, drawn = [], []
    monkeypatch.setattr(display, "display", lambda output, **_: shown.append(output.get("text/html", "")))
    stage = staging.Stage("01_data_prep", from_preset("quick", {"data": "mine.csv"}).model_dump() | {"out": tmp_path})
    stage.protect(pd.DataFrame({"text": planted}), planted)
    stage.say("It is about dalgaard.", lead="okonkwo:", quotes=CASES["text"])
    stage.table(pd.DataFrame({"larkspur": CASES["text"].map(clean), "share": 0.5}), "rows", "Of kettlefan. Rows.")
    stage.shade({"of okonkwo": [(word, 1.0) for word in clean(planted[5]).split()]}, "Shaded.", darkest=2)
    figure, axes = plt.subplots()
    axes.bar(["dalgaard", "soup"], [1, 2], label="okonkwo")
    axes.legend(title="larkspur")
    figure.canvas.mpl_connect("draw_event", lambda _: drawn.append(str(figure.findobj(plt.Text))))
    stage.figure(figure, "bars", "Bars of dalgaard.")
    saved = [content.decode() for name, content in stage._exhibits.items() if name.startswith("tables")]
    assert not leaks(" ".join([*shown, drawn[-1], *saved]))
    assert "left it in the rain" in shown[1] and "soup" in drawn[-1] and "driver" in shown[2]


@pytest.mark.parametrize(
    ("text", "is_copy"),
    [
        ("the lid of the kettle came off in my hand!", True),  # its opening
        ("Sad to say, the lid of the kettle came off in my hand yesterday while we had guests for tea.", True),
        ("Lid of the kettle off in my hand on very first morning, and the never wrote back to me.", True),
        ("We had tea. The lid of the kettle fell in the pot, and the shop never wrote a word of regret.", True),
        ("Nice one", True),
        ("The lid of the kettle is stiff, but it boils fast.", False),
        ("Nice", False),
        ("...", False),
    ],
)
def test_a_near_copy_is_found(text, is_copy):
    assert Screen([*REAL, "Nice one!"], "").copies([text]).tolist() == [is_copy]


@pytest.mark.parametrize("length", [6, 12, 40, 200])
def test_a_copy_with_every_sixth_word_dropped_or_changed_is_still_one(rng, length):
    real, fresh = (rng.integers(300, size=(200, length)).astype(str).tolist() for _ in range(2))
    screen = Screen(map(" ".join, real), "")
    for other in ("", "else"):
        assert screen.copies([" ".join(w if n % 6 < 5 else other for n, w in enumerate(one)) for one in real]).all()
    assert not screen.copies(list(map(" ".join, fresh))).any()
