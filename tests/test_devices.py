"""The GPU's path, on a GPU and on a stand-in for one. These tests need only torch, NumPy and safetensors."""

import contextlib
import copy
import subprocess
import sys
from dataclasses import replace
from functools import partial

import pytest
import safetensors.torch
import stand_in
import torch
from torch.testing import assert_close

from reviewlm.decoding.beam import Beam, VariableBeam
from reviewlm.decoding.guidance import contrast, delay_end, logit_bias, plausible, price_repeats
from reviewlm.decoding.hypotheses import Policy, forced_tokens
from reviewlm.decoding.processors import no_blank, no_repeat
from reviewlm.decoding.sampling import Sample, sample
from reviewlm.decoding.scoring import read_all
from reviewlm.hardware.device import resolve
from reviewlm.lstm.model import LSTM
from reviewlm.lstm.recipe import Recipe
from reviewlm.lstm.vocabulary import Vocabulary
from reviewlm.training.batches import Sequences
from reviewlm.training.loop import Trainer, mean_loss, train
from reviewlm.training.objectives.minimum_risk import MinimumRisk
from reviewlm.training.objectives.mixer import Mixer
from reviewlm.training.objectives.professor_forcing import ProfessorForcing
from reviewlm.training.objectives.rollouts import Task
from reviewlm.training.objectives.scheduled_sampling import ScheduledSampling
from reviewlm.training.setup import new_model

SMALL = Recipe(hidden_size=16, dropout=0, epochs=12, batch_size=16, learning_rate=0.02, initialisation="long-memory")
GPU = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")]


@pytest.fixture(params=["stand-in", pytest.param("cuda", marks=GPU)])
def on_gpu_path(request):
    """Copies a model to the GPU, or to its stand-in."""
    with stand_in.installed() if request.param == "stand-in" else contextlib.nullcontext():
        yield lambda model: copy.deepcopy(model).to("cuda")


@pytest.fixture
def toy(toy_reviews):
    vocabulary = Vocabulary.build(toy_reviews["text"], 100)
    texts = [" ".join(text.split()[: 6 - i % 3]) for i, text in enumerate(toy_reviews["text"])]
    return vocabulary, Sequences.encode(texts, toy_reviews["topic"], vocabulary)


def loss_and_gradients(model, sequences):
    loss = model.loss(*sequences.to(model.device).packed(range(50)))
    return loss.cpu(), [gradient.cpu() for gradient in torch.autograd.grad(loss, list(model.parameters()))]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("changes", [{}, {"peepholes": False}, {"peepholes": False, "layers": 2, "tied": True}])
def test_loss_and_gradients_are_the_cpus_within_mixed_precision(toy, on_gpu_path, changes):
    vocabulary, sequences = toy
    model = new_model(replace(SMALL, **changes), vocabulary, 3, sequences, "cpu")
    expected, expected_gradients = loss_and_gradients(model, sequences)
    expected_mean = mean_loss(model, sequences)
    moved = on_gpu_path(model).train()
    loss, gradients = loss_and_gradients(moved, sequences)
    assert_close(loss, expected, rtol=5e-3, atol=0)
    for gradient, reference in zip(gradients, expected_gradients, strict=True):
        assert (gradient - reference).norm() < 0.04 * reference.norm()
    assert mean_loss(moved, sequences) == pytest.approx(expected_mean, rel=1e-4), "evaluation is in full precision"


@pytest.mark.parametrize("changes", [{}, {"peepholes": False}, {"tied": True, "sampled_softmax": 10}])
def test_a_model_trained_there_learns_and_opens_on_a_cpu(toy, on_gpu_path, changes):
    (vocabulary, sequences), recipe = toy, replace(SMALL, **changes)
    model = on_gpu_path(new_model(recipe, vocabulary, 3, sequences, "cpu"))
    loss = list(train(model, sequences, sequences, recipe))[-1]["validation_loss"]
    assert loss < 1.15, "the toy language has an entropy of 0.95, or 1.13 for a model that ignores the cluster"
    reopened = LSTM(model.recipe, **model.sizes)
    reopened.load_state_dict(safetensors.torch.load(safetensors.torch.save(model.state_dict())))
    assert mean_loss(reopened, sequences) == pytest.approx(loss, rel=1e-3)


@pytest.mark.parametrize("choice", [{}, {"top_k": 1}, {"top_k": 3}, {"top_p": 0.7, "temperature": 2}])
def test_a_seed_gives_the_same_reviews_there(random_model, on_gpu_path, choice):
    def write(model):
        forced, rng = forced_tokens([[9], [10, 4, 5]] * 400, 40), torch.Generator().manual_seed(0)
        return sample(Policy(model, rules=[no_blank, partial(no_repeat, n=3)]), forced, Sample(**choice).choose, rng)

    expected = write(model := random_model())
    assert_close(write(on_gpu_path(model)), expected, check_device=False)


def test_guidance_gives_the_same_reviews_there(random_model, on_gpu_path):
    def write(model):
        forced, rng = forced_tokens([[9], [10, 4, 5]] * 50, 40), torch.Generator().manual_seed(0)
        guidance = [
            partial(plausible, share=0.01),
            partial(contrast, strengths=torch.tensor([2.0, 3]), hastens_end=False),
            partial(logit_bias, bias=torch.linspace(0, 1, 9)),
            partial(delay_end, price=1),
            partial(price_repeats, price=1, stutter=10),
        ]
        return sample(Policy(model, guidance=guidance), forced, rng=rng)

    expected = write(model := random_model(start_tokens=3, every_step=True))
    assert_close(write(on_gpu_path(model)), expected, check_device=False)


@pytest.mark.parametrize("beam", [Beam(4), VariableBeam(20, beam_threshold=2, length_penalty=1)])
def test_beams_and_scores_are_the_same_there(random_model, on_gpu_path, beam):
    def search(model):
        found = [one for best in beam(Policy(model), forced_tokens([[9], [10, 4, 5]], 6), 3) for one in best]
        scores = dict(read_all(model, [0, 1], [one.ids[1:] for one in found]))
        return [one.ids for one in found], [one.score for one in found], scores

    expected = search(model := random_model())
    assert_close(search(on_gpu_path(model)), expected)


@pytest.mark.parametrize("remedy", [MinimumRisk, Mixer, ProfessorForcing, ScheduledSampling])
def test_each_remedy_trains_there(toy, on_gpu_path, remedy, monkeypatch):
    monkeypatch.setattr(ProfessorForcing, "trusted", -1)  # so that its own term is taken
    (vocabulary, sequences), recipe = toy, replace(SMALL, epochs=1)
    model = on_gpu_path(new_model(recipe, vocabulary, 3, sequences, "cpu"))
    task = Task(lambda attempts: [len(attempt.written) for attempt in attempts], vocabulary, 8)
    objective, before = remedy(model, *[task] * (remedy in (MinimumRisk, Mixer))), model.layers[0].w_h.clone()
    list(train(model, sequences.take(range(48)), sequences, recipe, objective=objective))
    assert model.layers[0].w_h.isfinite().all() and not model.layers[0].w_h.equal(before)


@pytest.mark.parametrize("peepholes", [pytest.param(value, marks=GPU) for value in (True, False)])
def test_a_training_step_never_waits_for_the_gpu(toy, rng, peepholes):
    (vocabulary, sequences), recipe = toy, replace(SMALL, peepholes=peepholes)
    assert resolve("auto").type == "cuda"
    trainer = Trainer(new_model(recipe, vocabulary, 3, sequences), sequences, recipe)
    first, second, *_ = sequences.batches(16, rng)
    trainer.step(first)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = trainer.step(second)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


def test_these_tests_and_the_benchmark_need_few_libraries():
    barred = ["bs4", "hypothesis", "pydantic", "regex", "sklearn", "sentence_transformers", "tqdm"]
    script = f"import sys; sys.modules.update(dict.fromkeys({barred})); sys.path += ['tests']; "
    script += "import conftest, test_devices, benchmarks.__main__, benchmarks.sampling"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
