"""Tokens a second of `fluent`, with its prompt's reading and its guidance, beside llama.cpp on the same backbone."""

import statistics
import time
from dataclasses import replace
from typing import Any

from benchmarks import llama_cpp
from benchmarks.costs import Version
from benchmarks.harness import Bench, against
from benchmarks.markdown import table
from reviewlm import Run
from reviewlm.decoding.hypotheses import Policy, forced_tokens
from reviewlm.decoding.sampling import Sample, sample
from reviewlm.lstm.vocabulary import EOR, PAD, UNK
from reviewlm.writer.generator import SHORTLIST, Generator

TOKENS, ROUNDS = 30, 3


def run(bench: Bench) -> str:
    if not (version := Version.present(bench.scratch)).has("report"):
        raise SystemExit("The part writing takes its model from the part commands. Run that first.")
    generator = Run(version.folder / "report", device="cpu").generator("fluent")
    model: Any = generator.model
    config = model.backbone.files.path("config.json")
    peer, rows = llama_cpp.built(bench.scratch, config.parent), list[list[str]]()
    write(generator, 0, 100, fixed=False)  # to warm up
    for texts, fixed in [(20, True), (100, True), (20, False), (100, False)]:
        ours, theirs = [], []
        for turn in range(ROUNDS):  # each with a prompt that it has not read yet
            tokens, seconds = write(generator, 1 + len(rows) * ROUNDS + turn, texts, fixed=fixed)
            ours.append(tokens / seconds)
            each = round(tokens / texts)
            theirs.append(texts * each / llama_cpp.seconds(*peer, model.prompts.shape[1], texts, each))
        rate, peers = statistics.median(ours), statistics.median(theirs)
        label = f"{texts} texts of {TOKENS} tokens" if fixed else f"{texts} reviews, as they end"
        rows.append([label, f"{peers:,.0f}", f"{rate:,.0f}", against(rate / peers, 2)])
    bench.headlines["`fluent` writing, over llama.cpp"] = rows[0][-1]
    return table(["Tokens a second", "llama.cpp, Q8_0", "`fluent`", "Ratio"], rows)


def write(generator: Generator, cluster: int, texts: int, *, fixed: bool) -> tuple[int, float]:
    """The tokens, and the seconds. For a `fixed` length, as the peer has it, no text may end sooner."""
    model, words = generator.model, TOKENS - 1 if fixed else generator.sampling.generated_words + generator.model.grace
    policy = Policy(model, (UNK,), guidance=generator.guidance, shortlist=SHORTLIST)
    started = time.perf_counter()
    ids, *_ = sample(
        replace(policy, banned=(UNK, EOR)) if fixed else policy,
        forced_tokens([[model.outputs + cluster]] * texts, words),
        Sample(temperature=generator.sampling.temperature).choose,
    )
    return int((ids[:, 1:] != PAD).sum()), time.perf_counter() - started
