"""What a command line hands on to Python. What that then does is tested with real runs elsewhere."""

from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

from reviewlm.cli import main

COMMANDS = "report segments synthetic lecture init read assign generate score synthesize rename remove restore"


@pytest.fixture
def update():
    with mock.patch("reviewlm.report.build.update", return_value=None) as fake:
        yield fake


@pytest.fixture
def run():
    reviews = pd.DataFrame({"cluster": [0], "cluster_name": "food", "text": "Fine.", "copy": False})
    with mock.patch("reviewlm.run.reader.Run") as fake:
        fake().generator().stream.return_value = [reviews]
        yield fake()


def test_settings_and_files_add_up_over_their_flags(update):
    line = ["--set", "a=1", "b=[2]", "--data", "x", "y", "--set-all", "where='r<=2 and s' a=3", "--data", "z"]
    assert main(["segments", *line, "--preset", "quick", "--notebooks", "~/mine"]) == 0
    settings = {"a": "3", "b": "[2]", "where": "r<=2 and s", "data": ["x", "y", "z"]}
    update.assert_called_once_with("segments", settings, None, "quick", Path.home() / "mine")


def test_the_lecture_takes_one_source_and_vectors(update):
    assert main(["lecture", "--data", "sst2", "--vectors", "v.txt", "--out", "there"]) == 0
    update.assert_called_once_with("lecture", {"data": "sst2", "vectors": "v.txt"}, "there", None, None)


def test_generate_passes_on_only_what_was_given_and_any_decoder(run, capsys):
    line = ["--cluster", "0", "--cluster", "food", "-n", "1", "--where", "a=1", "b=x y", "--decoder", "my-own"]
    assert main(["generate", "run", *line, "--prefix", "- so good", "--top-k", "0", "--model", "wide"]) == 0
    options = {"n": 1, "decoder": "my-own", "prefix": ["- so good"], "top_k": 0}
    run.generator.assert_called_with("wide", preset=None)
    run.generator().stream.assert_called_once_with(["0", "food"], where={"a": "1", "b": "x y"}, **options)
    assert capsys.readouterr().out == "Fine.\n"


def test_score_takes_texts_as_they_are(run):
    texts = ["- great value", "-1", '["a", "b"]', '{"a": 1}', "~nobody/x", "long " * 2_000]
    assert main(["score", "run", "--by-word", *texts, "--", "-meh"]) == 0
    run.generator().score.assert_called_once_with([*texts, "-meh"], by_word=True)


def test_remove_says_how_to_undo_it(run, capsys):
    assert main(["remove", "my run", "wide"]) == 0
    run.remove.assert_called_once_with("wide")
    assert "`reviewlm restore 'my run'` brings it back" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "required: COMMAND"),
        ("write", "invalid choice"),
        ("generate run -n 2.7", "2.7"),
        ("score run fine --by-wrd", "--by-wrd"),
        ("synthesize run", "required: -n"),
        ("report --set epochs", "key=value"),
        ("report --set-all a='b", "SET has a quote mark"),
    ],
)
def test_a_wrong_line_gets_one_line(line, cause, capsys):
    assert main(line.split()) == 2
    out, err = capsys.readouterr()
    assert not out and err.count("\n") == 1 and cause in err


@pytest.mark.parametrize("command", COMMANDS.split())
def test_each_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    _, summary, *_ = (shown := capsys.readouterr().out).split("\n\n")
    assert summary.endswith(".") and "--set-all" not in shown and "SUPPRESS" not in shown


def test_an_interrupted_report_says_how_to_go_on(update, capsys):
    update.side_effect = KeyboardInterrupt
    assert main(["report"]) == 130 and "goes on from here" in capsys.readouterr().err
