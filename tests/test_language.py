"""What each job says before its long work: the columns that it takes, and the settings for another language."""

import itertools
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from reviewlm.cli import main
from reviewlm.data import language
from reviewlm.report import checks, pipeline
from reviewlm.text.cleaning import clean

JOBS = ["report", "segments", "synthetic"]


def combined(things, verdicts):
    return [f"{thing} {verdict}." for thing, verdict in itertools.product(things.split("|"), verdicts.split("|"))]


GERMAN = combined("Der Wasserkocher|Die Tasche|Das Kabel|Der Stuhl", "ist leider kaputt|gefällt mir sehr|kam zu spät")
SPANISH = combined("La tetera|El bolso|El cable|La silla", "llegó en mal estado|me gusta mucho|no funciona bien")
CHINESE = pd.read_csv(Path(__file__).parent / "exports/chinese_280.csv").iloc[:, 0].tolist()
SHORT = ["ok", "Good", "Nice", "A+", "Super", "Bad", "Meh", "Top", "Fine", "Perfect", "No", "Excellent", "Love it"]
EMOJI = ["".join(three) for three in itertools.product("😍👍😡", repeat=3)]


class ChecksPassedError(Exception):
    pass


@pytest.fixture
def start(tmp_path, capsys, monkeypatch):
    """Runs a job up to its first notebook. Gives whether it came so far, and what it said."""

    def stop(*_):
        raise ChecksPassedError

    monkeypatch.setattr(checks, "_load_in", lambda *_: "")
    monkeypatch.setattr(pipeline, "_run", stop)

    def run(job, texts, *settings, **columns):
        pd.DataFrame({"text": texts, **columns}).to_csv(data := tmp_path / "reviews.csv", index=False)
        try:
            status = main([job, "--data", str(data), "--out", str(tmp_path / "run"), "--set", "clusters=2", *settings])
        except ChecksPassedError:
            return True, capsys.readouterr().err
        assert status == 2
        return False, capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    ("job", "texts", "cause"),
    [
        ("report", GERMAN, "'de'"),
        ("segments", SPANISH + SHORT, "'es'"),
        ("synthetic", GERMAN, "'de'"),
        ("report", CHINESE, "without spaces"),
        ("segments", CHINESE, "without spaces"),
    ],
)
def test_another_language_is_refused_with_settings_that_pass(start, tmp_path, job, texts, cause):
    passed, said = start(job, texts)
    assert not passed and said.count("\n") == 1 and cause in said and not (tmp_path / "run").exists()
    settings = shlex.split(re.search('SET="(.*)"', said)[1])
    assert f"embedder={language.MULTILINGUAL['embedder']}" in settings
    assert ("fluency_model=" in settings) == (job != "segments")
    assert start(job, texts, *settings)[0]


def test_only_what_is_still_english_is_asked_for(start):
    said = start(
        "report", GERMAN, "embedder=mine", "name_model=mine", "fluency_model=", "detector_model=", "models=fluent"
    )[1]
    assert said.endswith(f'SET="backbone={language.MULTILINGUAL["backbone"]}"\n')


def test_english_is_not_refused(toy_reviews):
    toy = toy_reviews["text"].tolist()
    for texts in (toy, SHORT, EMOJI, toy[:40] + GERMAN[:4], SHORT[:3] * 200 + GERMAN, " ".join(toy).split()):
        assert language.foreign(pd.Series(texts).map(clean))[0] < language.FOREIGN_SHARE, texts[:3]


@pytest.mark.parametrize("job", JOBS)
def test_each_job_names_its_columns_and_scale_once(start, toy_reviews, job):
    said = start(job, toy_reviews["text"], stars=[1, 10] * 150)[1]
    assert re.findall("Columns.*", said) == ["Columns: rating in 'stars' (out of 10, low up to 4); no date; no product"]


def test_only_a_job_that_uses_the_dates_stops_over_them(start, toy_reviews):
    passed, said = start("report", toy_reviews["text"], "rating_column=gone", date="01/02/2024")
    assert passed and "no rating (The data has no column 'gone'" in said and "no date (The column 'date'" in said
    assert not start("segments", toy_reviews["text"], date="01/02/2024")[0]
