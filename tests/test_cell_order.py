"""The first three notebooks in a real kernel, with their cells run as people run them in JupyterLab."""

import re
import shutil

import nbformat
import pandas as pd
import pytest
from jupyter_client.manager import start_new_kernel

from reviewlm import Run
from reviewlm.report.notebooks import NOTEBOOKS
from reviewlm.run import manifest

pytestmark = pytest.mark.slow

SMALL = {"clusters": 3, "wide_size": 16, "narrow_size": 8, "epochs": 3, "epoch_samples": 2, "test_samples": 4}
# Has the kernel interrupt itself, as the stop button does, once the first epoch is saved.
INTERRUPT = """
import signal, reviewlm.measures.control as _control
def _interrupt(*arguments, plain=_control.Control.confusion):
    _control.Control.confusion = plain
    signal.raise_signal(signal.SIGINT)
_control.Control.confusion = _interrupt
"""


class Notebook:
    """An open notebook. Cells are picked by a piece of their code."""

    def __init__(self, client, number, **settings):
        (path,) = NOTEBOOKS.glob(f"{number}*.ipynb")
        self.client, self.cells = client, [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
        self.shown, self.counts = {}, {}
        self.send("%reset -f")
        self.set(**{"device": "cpu"} | SMALL | settings)

    def set(self, **settings):
        for key, value in settings.items():
            self.cells[0].source = re.sub(f"(?m)^{key} = .*", f"{key} = {value!r}", self.cells[0].source)

    def index(self, piece):
        return next(i for i, cell in enumerate(self.cells) if piece in cell.source)

    def send(self, code, cell_id=None):
        """The error, or None; what was shown; and the number in the margin."""
        content = {"code": code, "silent": False, "store_history": True, "stop_on_error": False}
        request = self.client.session.msg("execute_request", content, metadata={"cellId": cell_id})
        self.client.shell_channel.send(request)
        shown = []
        while (message := self.client.get_iopub_msg(timeout=300))["content"].get("execution_state") != "idle":
            shown.append(message["content"].get("data", {}).get("text/html") or message["content"].get("text", ""))
        reply = self.client.get_shell_msg(timeout=300)["content"]
        error = f"{reply['ename']}: {reply['evalue']}" if reply["status"] != "ok" else None
        return error, "".join(text for text in shown if "\r" not in text), reply["execution_count"]

    def run(self, *cells):
        """Stops at the first error, and gives it."""
        for i in (cell if isinstance(cell, int) else self.index(cell) for cell in cells):
            error, self.shown[i], self.counts[i] = self.send(self.cells[i].source, self.cells[i].id)
            if error:
                return error
        return None

    def run_from(self, first):
        return self.run(*range(first, len(self.cells)))

    def follow(self, advice):
        """Run the cell that a message names, and those below it."""
        count = int(re.search(r"Cell \[(\d+)\]", advice)[1])
        return self.run_from(next(i for i, margin in self.counts.items() if margin == count))


def saved(folder):
    """All but the speeds."""
    run = Run(folder)
    metrics = run.metrics
    for model in metrics.get("models", {}).values():
        del model["tokens_per_second"]
    files = {name: digest for record in manifest.records(folder).values() for name, digest in record.checksums.items()}
    return run.settings, metrics, {name: digest for name, digest in files.items() if "history" not in name}


@pytest.fixture(scope="module")
def client():
    manager, client = start_new_kernel()
    client.execute_interactive("pass", timeout=300)  # a slow start leaves replies behind, which this reads past
    yield client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture(scope="module")
def data(toy_written, tmp_path_factory):
    toy_written.to_csv(path := tmp_path_factory.mktemp("data") / "reviews.csv", index=False)
    return str(path)


@pytest.fixture(scope="module")
def clean(client, data, tmp_path_factory):
    """A folder in which each notebook has run once, from top to bottom."""
    out = tmp_path_factory.mktemp("clean")
    for number in ("01", "02", "03"):
        assert Notebook(client, number, out=str(out), data=data).run_from(0) is None
    return out


@pytest.fixture
def opened(client, data, clean, tmp_path):
    def in_a_copy(number, name="run", **settings):
        return Notebook(client, number, out=str(shutil.copytree(clean, tmp_path / name)), data=data, **settings)

    return in_a_copy


@pytest.mark.parametrize("number", ["01", "02", "03"])
def test_each_cell_twice_and_then_all_again_gives_what_once_does(opened, clean, tmp_path, number):
    notebook = opened(number)
    for cell in range(len(notebook.cells)):
        assert notebook.run(cell) is None
        once = notebook.shown[cell]
        assert notebook.run(cell) is None
        assert notebook.shown[cell] == once or "tokens per second" in once
    assert saved(tmp_path / "run") == saved(clean)
    assert notebook.run_from(0) is None and saved(tmp_path / "run") == saved(clean)


def test_training_again_after_saving_gives_the_same_model(opened, clean, tmp_path):
    notebook = opened("03")
    assert notebook.run_from(0) is None and notebook.run_from(notebook.index("history = pd")) is None
    assert saved(tmp_path / "run") == saved(clean)


@pytest.mark.parametrize("first", ["never", "whole"])
def test_interrupted_training_is_neither_shown_nor_saved(opened, clean, tmp_path, first):
    notebook = opened("03")
    training = notebook.index("history = pd")
    assert notebook.run(*range(len(notebook.cells) if first == "whole" else training)) is None
    notebook.send(INTERRUPT)
    assert "KeyboardInterrupt" in notebook.run(training)
    for cell in range(training + 1, len(notebook.cells)):
        assert re.search("Run (it|the cell that trains it) again", notebook.run(cell)) and not notebook.shown[cell]
    assert saved(tmp_path / "run") == saved(clean)
    assert notebook.run_from(training) is None
    assert saved(tmp_path / "run") == saved(clean)


@pytest.mark.parametrize(
    ("number", "change", "user"),
    [
        ("01", {"vocabulary_size": 20}, "Words.build"),
        ("02", {"clusters": 2}, "lab.Clustering("),
        ("03", {"epochs": 2}, "history = pd"),
        ("03", {"model": "narrow"}, "history = pd"),
    ],
)
def test_a_changed_setting_is_used_or_the_cell_to_run_is_named(opened, tmp_path, number, change, user):
    assert opened(number, "expected", **change).run_from(0) is None
    notebook = opened(number)
    assert notebook.run_from(0) is None
    notebook.set(**change)
    advice = notebook.run(0, user) or notebook.shown[notebook.index(user)]
    assert f"{next(iter(change))} has changed" in advice
    assert "Run it again" in notebook.run(-1)
    assert notebook.follow(advice) is None and saved(tmp_path / "run") == saved(tmp_path / "expected")


def test_a_cell_that_was_skipped_is_named(opened):
    notebook = opened("02")
    assert notebook.run_from(0) is None
    notebook.set(clusters=2)
    assert "out of date" in notebook.run(0, 1, "vectors = embed", "training = vectors", "lab.Clustering(", -1)


def test_an_edited_cell_is_trained_under_a_new_name_and_stands_beside_the_others(client, opened, tmp_path):
    training = opened("03", model="no-forget")
    edited = training.cells[training.index("def lstm_cell")]
    edited.source = edited.source.replace("c = f * c +", "c = c +")
    assert training.run_from(0) is None and "".join(training.shown.values()).count("package: False") == 2
    assert Notebook(client, "03", out=str(tmp_path / "run"), model="narrow").run_from(0) is None

    evaluation = Notebook(client, "04", out=str(tmp_path / "run"), models="narrow,no-forget", fluency_model="")
    assert evaluation.run_from(0) is None and "The run also has wide" in "".join(evaluation.shown.values())
    assert pd.read_csv(tmp_path / "run/tables/results.csv")["written by"].tolist() == ["narrow", "no-forget", "real"]
    narrow, own = (Run(tmp_path / "run").metrics["models"][name] for name in ("narrow", "no-forget"))
    assert narrow["weights"] == own["weights"] and abs(narrow["test_perplexity"] - own["test_perplexity"]) > 0.01


def test_other_clusters_cost_no_model_in_silence(opened, tmp_path, clean):
    notebook = opened("02", clusters=2)
    assert notebook.run_from(0) is None and "Discarding the trained wide" in notebook.shown[len(notebook.cells) - 1]
    manifest.restore(tmp_path / "run")
    assert saved(tmp_path / "run") == saved(clean)
