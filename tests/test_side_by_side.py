"""Two halves of the cores do what one does."""

import contextlib
import shutil
import tempfile
import threading

import nbformat
import pytest
import torch
from bs4 import BeautifulSoup
from test_report import data, report, stages_run  # noqa: F401
from torch.testing import assert_close

from reviewlm import InputError, Run
from reviewlm.clusters.embedding import Embedder
from reviewlm.decoding.hypotheses import Policy, forced_tokens
from reviewlm.decoding.sampling import sample
from reviewlm.hardware import cores
from reviewlm.measures import realism
from reviewlm.report import pipeline
from reviewlm.report.kernel import kernels_for, pays_to_pair
from reviewlm.report.plan import Step
from reviewlm.settings import Settings, from_preset

CPU = torch.device("cpu")


@pytest.fixture
def on_cores(monkeypatch):
    return lambda count: monkeypatch.setenv("REVIEWLM_CORES", str(count))


def test_two_items_are_at_work_at_once_and_the_order_holds(on_cores):
    on_cores(2)
    meeting, threads = threading.Barrier(2, timeout=60), torch.get_num_threads()

    def work(item):
        meeting.wait()
        return item, torch.is_inference_mode_enabled(), torch.get_num_threads()

    assert cores.side_by_side(work, range(6), CPU) == [(item, True, 1) for item in range(6)]
    assert torch.get_num_threads() == threads


def test_a_failure_stops_the_other_half(on_cores):
    on_cores(2)
    stop, meeting, told = threading.Event(), threading.Barrier(2, timeout=60), []

    def work(item):
        meeting.wait()
        told.append(stop.wait(60) if 1 / item else None)

    with pytest.raises(ZeroDivisionError):
        cores.side_by_side(work, [0, 1], CPU, stop)
    assert told == [True]


def test_reviews_vectors_and_perplexity_do_not_depend_on_the_cores(on_cores, random_model, toy_reviews, tiny_backbone):
    def results(count):
        on_cores(count)
        forced, texts = forced_tokens([[10, 4], [9]] * 350, 12), toy_reviews["text"].tolist()[:90]
        written = sample(Policy(random_model()), forced, rng=torch.Generator().manual_seed(0))
        return written, Embedder(Settings().embedder)(texts), realism.outside_perplexity(texts, str(tiny_backbone))

    assert_close(alone := results(1), results(2), rtol=1e-4, atol=1e-5)
    assert alone[0][0][:, 0].tolist() == [10, 9] * 350


@pytest.mark.parametrize(
    ("preset", "device", "threads", "expected"),
    [
        ("standard", "cpu", 2, True),
        ("standard", "cpu", 1, False),
        ("standard", "cuda", 8, False),
        ("thesis", "cpu", 8, False),
    ],
)
def test_only_small_models_on_a_cpu_get_two_kernels(monkeypatch, preset, device, threads, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
    assert pays_to_pair(from_preset(preset, {"device": device})) is expected


@pytest.mark.parametrize(("models", "expected"), [("wide,narrow,narrow-zero", True), ("wide,narrow", False)])
def test_with_patience_two_small_models_are_a_match_for_a_large_one(monkeypatch, models, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert pays_to_pair(from_preset("thesis", {"device": "cpu", "patience": 3, "models": models})) is expected


def test_a_failure_in_one_kernel_stops_the_other_and_starts_no_more(tmp_path, monkeypatch, capfd):
    def step(name, code):
        return Step(
            name, nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(f"import os, time\n{code}")]), {}, ""
        )

    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.chdir(tmp_path)
    waits = "while not os.path.exists('flag'): time.sleep(0.05)\nclass InputError(Exception): pass\n"
    steps = [
        step("03_training-wide", "open('flag', 'w').close(); time.sleep(100); open('late', 'w').close()"),
        step("03_training-narrow", waits + "raise InputError('the cause')"),
        step("03_training-narrow-zero", "open('late', 'w').close()"),
    ]
    with pytest.raises(InputError, match="narrow stopped: the cause"), kernels_for(tmp_path, pair=True) as kernels:
        list(pipeline._run(steps, tmp_path, kernels, None))
    assert not (tmp_path / "late").exists() and "died" not in capfd.readouterr().err


@pytest.mark.parametrize(("depth", "transport"), [(0, "ipc"), (120, "tcp")])
def test_a_kernel_needs_no_port_unless_its_path_is_too_long_for_a_socket(tmp_path, monkeypatch, depth, transport):
    (deep := tmp_path / ("x" * depth)).mkdir(exist_ok=True)
    monkeypatch.setattr(tempfile, "tempdir", str(deep) if depth else "/tmp")
    with kernels_for(tmp_path, pair=False) as (kernel,):
        assert kernel.run_code("print(get_ipython().kernel.parent.transport)").result().strip() == transport


@pytest.mark.slow
def test_two_kernels_give_the_page_of_one_and_it_grows_meanwhile(data, tmp_path, monkeypatch):  # noqa: F811
    def built(threads):
        monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
        status, _, log = report(data, out := tmp_path / "run", "models=narrow,steered", "steered_size=16", "epochs=3")
        assert status == 0, log
        page = BeautifulSoup((out / "report.html").read_bytes(), "html.parser")
        assert not page.select(".coming")
        for table in page("table"):  # without what was timed
            timed = [i for i, head in enumerate(table("th")) if "per second" in head.text]
            for cell in [row("td")[i] for row in table.select("tbody tr") for i in timed]:
                cell.clear()
        metrics = Run(out).metrics
        for model in metrics["models"].values():
            del model["tokens_per_second"]
        shutil.rmtree(out)
        return stages_run(log), metrics, [str(part) for part in page.select("section:not(.provenance)")]

    pages, write = [], pipeline._write_page
    monkeypatch.setattr(
        pipeline, "_write_page", lambda *given: pages.append((path := write(*given)).read_bytes()) or path
    )
    (in_pairs, *paired), (in_order, *alone) = built(2), built(1)
    assert in_pairs != in_order == sorted(in_pairs)
    assert paired == alone

    first = BeautifulSoup(pages[0], "html.parser")
    assert "Kinds of review." in first.select_one(".findings").text and "The clusters." in first.text
    assert "Still to come: training narrow, training steered, evaluation" in first.select_one(".coming").text
    assert len(pages) == 2 * (len(in_order) - 1)


@pytest.mark.parametrize(("is_busy", "most"), [(True, 1), (False, 2)])
def test_a_kernel_takes_the_second_half_only_while_the_other_is_idle(tmp_path, monkeypatch, is_busy, most):
    monkeypatch.setenv("REVIEWLM_CORES", "2")
    monkeypatch.setenv(cores.OTHER_BUSY, str(tmp_path / ("" if is_busy else "absent")))
    both, inside = threading.Barrier(2), []

    def work(item):
        with contextlib.suppress(threading.BrokenBarrierError):
            inside.append(both.wait(0.3 if is_busy else 30))
        return item

    assert cores.side_by_side(work, [4, 5], torch.device("cpu")) == [4, 5] and max(1, len(inside)) == most
