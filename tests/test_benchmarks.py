"""That the benchmark compares like with like. Nothing here is timed."""

import itertools
import re
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from benchmarks import baselines, blind
from benchmarks.harness import against
from benchmarks.markdown import replace_block
from benchmarks.race import StockTwin
from reviewlm import InputError
from reviewlm.decoding.hypotheses import Policy, forced_tokens
from reviewlm.decoding.sampling import Sample, sample
from reviewlm.lstm.recipe import Recipe
from reviewlm.lstm.vocabulary import EOR, PAD, Vocabulary
from reviewlm.settings import from_preset
from reviewlm.training.batches import Sequences
from reviewlm.training.loop import mean_loss

WORDS = Vocabulary(tuple("abcdef"))


@pytest.fixture
def sequences(rng):
    return Sequences.encode([" ".join(rng.choice(WORDS.words, n)) for n in rng.integers(1, 9, 250)], [0] * 250, WORDS)


def test_the_model_that_is_timed_is_the_chapters():
    assert Recipe() == Recipe.of("wide", from_preset("thesis", {}))


@pytest.mark.parametrize("kind", [baselines.Packed, StockTwin])
def test_the_other_baselines_make_stocks_updates(sequences, kind):
    def trained(kind):
        torch.manual_seed(0)
        model = kind(len(WORDS), 1, 5).double()
        assert sum(itertools.islice(baselines.steps(model, sequences, 0.01), 6)) == 2 * sequences.words
        return model.state_dict()

    assert_close(trained(kind), trained(baselines.Stock))


def test_stock_with_our_weights_scores_and_writes_as_ours_does(random_model, sequences):
    ours = random_model(tied=True, peepholes=False, learned_state=False)
    ours.output_bias.data[[PAD, EOR]] = -30  # which ours would not write first, and stock might
    stock, starts = baselines.with_weights_of(ours), torch.tensor([9, 10])
    assert baselines.perplexity(stock, sequences) == pytest.approx(torch.e ** mean_loss(ours, sequences))
    greedy = sample(Policy(ours), forced_tokens([[9], [10]], 8), Sample(top_k=1).choose)[0][:, 1:-1]
    assert_close(baselines.sample(stock, starts, 8, top_k=1), greedy)


def test_a_missed_target_is_called_so():
    assert against(3.49, 3.5) == "**3.49×** (misses 3.5×)"
    assert against(20.0, 20) == "**20.00×** (target 20×)"
    assert against(0.8, 0.7, form="{:.0%}", at_most=True) == "**80%** (misses 70%)"


def test_only_its_own_table_is_replaced(tmp_path):
    (page := tmp_path / "results.md").write_text("<!-- a -->\nold\n<!-- end -->\ntext\n<!-- b -->\nold\n<!-- end -->\n")
    replace_block(page, "a", "new")
    assert page.read_text() == "<!-- a -->\nnew\n<!-- end -->\ntext\n<!-- b -->\nold\n<!-- end -->\n"


def test_a_sheet_hides_who_wrote_what_and_the_tally_knows(tmp_path):
    blind.write_sheets({"ours": ["good\nfit"] * 150 + ["fit fit"] * 50, "real": ["good one"] * 200}, tmp_path)
    for sheet in (sheets := sorted(tmp_path.glob("sheet-*.txt"))):
        lines = [line.split("\t") for line in sheet.read_text().splitlines()]
        assert len({text for _, text in lines[:30]}) == 3
        sheet.with_suffix(".labels").write_text("".join(f"{n} {int('good' in text)}\n" for n, text in lines))
    assert blind.tally(tmp_path).to_dict("list") == {"readable": [0.75, 1], "read": [200, 200]}
    sheets[1].with_suffix(".labels").unlink()
    with pytest.raises(InputError, match="each number from 0 to 399"):
        blind.tally(tmp_path)


def test_the_gpu_check_gets_as_far_as_asking_for_a_gpu(monkeypatch):
    recipes = (Path(__file__).parents[1] / "Makefile").read_text(encoding="utf-8")
    (code,) = re.findall(r"(?s)-c '(import sys; from reviewlm.*?)'", recipes)
    monkeypatch.setattr("reviewlm.hardware.device.obstacle", lambda device: "" if device == "cpu" else "none is here")
    with pytest.raises(SystemExit, match="needs a GPU"):
        exec(re.sub(r"\\\s+", "", code))
