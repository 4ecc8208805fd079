import contextlib
import functools
import http.server
import itertools
import json
import os
import socket
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

from reviewlm.lstm.model import LSTM
from reviewlm.lstm.recipe import Recipe

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # which Triton reads when it is imported

with contextlib.suppress(ImportError):  # the GPU tests do without
    from hypothesis import settings

    settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
    settings.load_profile("seeded")


def pytest_make_parametrize_id(val):
    return "bytes" if isinstance(val, bytes) else "long" if isinstance(val, str) and len(val) > 999 else None


@functools.cache
def algorithms(notebook):
    """What a notebook defines in its `algorithm` cells."""
    cells = json.loads((Path(__file__).parents[1] / f"notebooks/{notebook}.ipynb").read_bytes())["cells"]
    code = ["".join(cell["source"]) for cell in cells if "algorithm" in cell["metadata"].get("tags", [])]
    imports = [line for cell in cells for line in cell["source"] if line.startswith(("import ", "from "))]
    exec("\n".join([*imports, *code]), names := {})
    return SimpleNamespace(**names)


@pytest.fixture(scope="session")
def warm_kernel():
    """Gives the kernel of the last report again, if it would start in the same surroundings, and has not failed."""
    from reviewlm.report.kernel import Kernel, kernels_for
    from reviewlm.run import storage

    warm = {}

    def close_warm():
        while warm:
            warm.popitem()[1].close()

    @contextlib.contextmanager
    def shared(folder, *, pair):
        if pair:
            with kernels_for(folder, pair=True) as kernels:
                yield kernels
            return
        surroundings = Path.cwd(), *(item for item in sorted(os.environ.items()) if item[0] != "PYTEST_CURRENT_TEST")
        if kernel := warm.pop(surroundings, None):
            kernel.run_code(f"import os; os.environ.update({storage.lend(folder)})")
        kernel = kernel or Kernel(storage.lend(folder))
        try:
            yield [kernel]
        except BaseException:
            kernel.close()
            raise
        if kernel.is_running:
            close_warm()
            warm[surroundings] = kernel
        else:
            kernel.close()

    yield shared
    close_warm()


@pytest.fixture(scope="module", autouse=True)
def reports_share_a_kernel(request):
    """Most of a toy report's time goes on imports. Reports in a subprocess, and pairs of kernels, start their own."""
    with pytest.MonkeyPatch.context() as patch:
        with contextlib.suppress(ImportError):  # the GPU tests do without papermill
            from reviewlm.report import pipeline

            patch.setattr(pipeline, "kernels_for", request.getfixturevalue("warm_kernel"))
        yield


TOPICS = [
    (["pizza", "soup", "pasta", "curry", "salad"], ["tasty", "salty", "spicy", "delicious", "bland"]),
    (["guitar", "piano", "drum", "violin", "flute"], ["loud", "melodic", "tuneful", "resonant", "shrill"]),
    (["shirt", "jacket", "dress", "sweater", "skirt"], ["tight", "baggy", "stylish", "itchy", "woolly"]),
]


@pytest.fixture(scope="session")
def toy_reviews():
    """300 distinct reviews on three topics. All start alike, so only the start token can tell a model the topic."""
    rows = [
        (f"{opening} {thing} was {degree} {quality} .", topic)
        for topic, (things, qualities) in enumerate(TOPICS)
        for opening, thing, degree, quality in itertools.product(["the", "my"], things, ["very", "too"], qualities)
    ]
    return pd.DataFrame(rows, columns=["text", "topic"]).sample(frac=1, random_state=0).reset_index(drop=True)


@pytest.fixture(scope="session")
def toy_written(toy_reviews):
    """The same as a customer would type them."""
    return toy_reviews.assign(text=toy_reviews["text"].str.capitalize().str.replace(" .", "."))


@pytest.fixture(scope="session")
def tiny_backbone(toy_written, tmp_path_factory):
    """The folder of a small Llama that has learnt lists of toy reviews. Their topics are mixed, so no prompt steers."""
    from tokenizers import ByteLevelBPETokenizer
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    text = "".join("\n\nReview: " + toy_written["text"])
    (pieces := ByteLevelBPETokenizer()).train_from_iterator([text], 600, show_progress=False, special_tokens=["<s>"])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=pieces._tokenizer, bos_token="<s>", eos_token="<s>")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2}
    model = LlamaForCausalLM(
        LlamaConfig(vocab_size=len(tokenizer), num_hidden_layers=2, max_position_embeddings=320, **sizes)
    )
    ids, optimizer = torch.tensor(tokenizer.encode(text)), torch.optim.Adam(model.parameters(), 0.01)
    for starts in torch.randint(len(ids) - 200, (100, 2)):
        batch = ids[starts[:, None] + torch.arange(200)]
        model(batch, labels=batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    for part in (model, tokenizer):
        part.save_pretrained(folder := tmp_path_factory.getbasetemp() / "tiny-backbone")
    return folder


@pytest.fixture
def random_model():
    """Makes a float64 model whose every weight is random, so that no term of the equations can hide behind a zero."""

    def make(outputs=9, start_tokens=2, vector_size=0, **recipe):
        torch.manual_seed(0)
        model = LSTM(Recipe(**{"hidden_size": 4, "dropout": 0} | recipe), outputs, start_tokens, vector_size).double()
        for parameter in model.parameters():
            if parameter.requires_grad:
                torch.nn.init.normal_(parameter, std=0.7)
        return model.eval()

    return make


@pytest.fixture
def make(random_model):
    """Makes a generator of the words a to f, for two clusters."""
    from reviewlm.settings import Sampling
    from reviewlm.text.words import Words
    from reviewlm.writer.generator import Generator  # here, since the GPU tests do without pydantic

    words = Words(tuple("abcdef"))
    return lambda **sampling: Generator("toy", random_model(), words, ["Fit, size", "sound"], Sampling(**sampling))


@pytest.fixture
def torchrun(monkeypatch):
    """The start of a command that runs two processes, which meet on loopback."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", next(name for _, name in socket.if_nameindex() if name.startswith("lo")))
    meeting = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    return [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", *meeting]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def load(tmp_path):
    from reviewlm.data import prepare, where
    from reviewlm.settings import Settings

    def write_and_load(content, name="reviews.csv", **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return prepare.load(where.spelt_out(Settings(data=tmp_path / name, **settings)))

    return write_and_load


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The address of a server for the folder `served`. Downloads go to a cache that starts empty."""
    (served := tmp_path / "served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path / "cache")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()
