"""Every notebook on a GPU, or on a stand-in for one."""

import contextlib
import os
from pathlib import Path

import nbformat
import numpy as np
import pytest
import stand_in
import torch
from test_devices import GPU
from test_report import report, reviewlm

from reviewlm import Run, pretrained
from reviewlm.hardware.linear import packed
from reviewlm.measures.realism import encoder_states
from reviewlm.report.notebooks import NOTEBOOKS
from reviewlm.run import manifest

STARTUP = """import sys
if "ipykernel_launcher" in sys.orig_argv:
    import stand_in
    (device := stand_in.installed()).__enter__()
"""


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda x: x + torch.ones(3), "same device"),
        (lambda x: torch.cat([x[1:].exp(), torch.ones(3)]), "same device"),
        (lambda x: torch.ones(3)[x.long()], "same device"),
        (lambda x: torch.nn.Linear(3, 3)(x), "same device"),
        (lambda x: x.cumsum(0).numpy(), "numpy"),
        (np.asarray, "numpy"),
        (lambda x: torch.rand(3, device=x.device, generator=torch.Generator()), "generator"),
        (lambda x: torch.multinomial(x, 1, generator=torch.Generator()), "generator"),
        (lambda x: torch.nn.utils.rnn.pack_padded_sequence(torch.ones(1, 3, device="cuda"), x.long()), "lengths"),
    ],
)
def test_the_stand_in_refuses_what_a_gpu_would(mistake, cause):
    with stand_in.installed(), pytest.raises((RuntimeError, TypeError), match=cause):
        mistake(torch.ones(3).to("cuda"))


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_the_stand_in_takes_packed_weights_for_the_hosts():
    with stand_in.installed():
        layer = packed(torch.ones(4, 3), None)
        assert layer(torch.ones(2, 3)).tolist() == [[3.0] * 4] * 2
        with pytest.raises(RuntimeError, match="same device"):
            layer(torch.ones(2, 3).to("cuda"))


@pytest.mark.slow
@pytest.mark.parametrize("is_real", [False, pytest.param(True, marks=GPU)])
def test_every_notebook_runs_there(toy_written, tiny_backbone, tmp_path, monkeypatch, request, is_real):
    if not is_real:
        (tmp_path / "sitecustomize.py").write_text(STARTUP)
        paths = [str(tmp_path), str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")]
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, paths)))
    table = toy_written.assign(rating=np.where(toy_written["text"].str.contains("very"), 5, 1))
    table.to_csv(data := tmp_path / "reviews.csv", index=False)
    changes = ["device=cuda", "models=wide,narrow,narrow-zero,steered,fluent", "epochs=2", "steered_size=16"]
    changes += [f"backbone={tiny_backbone}", f"fluency_model={tiny_backbone}", "attributes=rating", "test_samples=5"]
    status, _, log = report(data, out := tmp_path / "run", *changes, command="studies")
    assert status == 0 and "Running on cuda" in log, log
    assert {model["device"] for model in Run(out).metrics["models"].values()} == {"cuda"}

    small = ["hidden_size=8", "epochs=1", "device=cuda"]
    for command in [
        ["segments", "--out", out],
        ["synthetic", "--out", out, "--set", "synthetic_rows=20", "synthetic_words=10"],
        ["lecture", "--data", data, "--out", tmp_path / "lecture", "--set", *small],
    ]:
        status, _, log = reviewlm(*command)
        assert status == 0, log
    ran = {stage.partition("-")[0] for folder in (out, tmp_path / "lecture") for stage in manifest.records(folder)}
    assert ran == {path.stem for path in NOTEBOOKS.glob("[0-9]*.ipynb")}

    request.addfinalizer(pretrained.unload)
    pretrained.unload()
    with contextlib.nullcontext() if is_real else stand_in.installed():
        cells = [cell for cell in nbformat.read(NOTEBOOKS / "playground.ipynb", 4).cells if cell.cell_type == "code"]
        exec("\n".join(cell.source for cell in cells[1:]), names := {"reports": out, "n": 3})
        assert "<td" in names["result"].value
        for command in (["generate", out, "--verify", "--decoder", "beam"], ["score", out, "The soup was salty."]):
            status, _, log = reviewlm(*command, "--model", "fluent", "--device", "cuda")
            assert status == 0 and "Running on cuda" in log, log
        # The toy reviews are too few for the strong detector.
        assert encoder_states(["Fine.", "Not so good."], Run(out).settings["detector_model"], "cuda").shape == (2, 768)
