"""Tokens per second of `fluent`, and of the library's `generate` with guidance on the same backbone and prompt."""

import copy
from collections.abc import Callable
from dataclasses import replace

import torch
from transformers import AutoModelForCausalLM

from benchmarks.harness import Bench, against
from benchmarks.markdown import table
from benchmarks.report import DEFAULT_RUN
from benchmarks.rivals import SAMPLING
from reviewlm import Run, pretrained
from reviewlm.fluent.model import Fluent
from reviewlm.fluent.prompts import LABEL
from reviewlm.fluent.setup import STRENGTH

REVIEWS = 48


def run(bench: Bench) -> str:
    if not (bench.scratch / DEFAULT_RUN / "models/fluent").exists():
        raise SystemExit("The part writing takes its model from the part report. Run that first.")
    generator = Run(bench.scratch / DEFAULT_RUN, device=str(bench.device)).generator("fluent")
    generator = replace(generator, screen=None)  # the library draws nothing again either
    assert isinstance(generator.model, Fluent)

    def ours() -> float:
        return sum(len(generator.tokenizer.encode(text)) for text in generator.generate(0, REVIEWS)["text"])

    rates = bench.rates({"library": library(generator.model), "ours": ours}, rounds=1)
    pretrained.unload()
    bench.headlines["`fluent` writing, over `generate` with guidance"] = against(rates["ours"] / rates["library"], 2)
    return table(["", "`generate`", "`fluent`"], [["Tokens per second", *(f"{r:,.0f}" for r in rates.values())]])


def library(model: Fluent) -> Callable[[], float]:
    """It too reads the first cluster's prompt only once, beforehand. A review ends at its line's end."""
    backbone, prompt = model.backbone, model.prompts[:1]
    options = {"revision": backbone.revision, "dtype": backbone.network.dtype}
    network = AutoModelForCausalLM.from_pretrained(backbone.name, **options).to(model.device)
    bare = torch.tensor([backbone.tokenizer.encode(LABEL)] * REVIEWS, device=model.device)
    with torch.inference_mode():
        read = network(prompt[:, :-1]).past_key_values

    @torch.inference_mode()
    def write() -> float:
        torch.manual_seed(0)
        (cache := copy.deepcopy(read)).batch_repeat_interleave(REVIEWS)
        prompts, ends = prompt.expand(REVIEWS, -1), model.breaks.tolist()
        written = network.generate(
            prompts,
            attention_mask=torch.ones_like(prompts),
            cache=cache,
            guidance_scale=STRENGTH,
            negative_prompt_ids=bare,
            eos_token_id=ends,
            pad_token_id=ends[0],
            **SAMPLING,
        )
        return int((~torch.isin(written[:, prompt.shape[1] :], model.breaks)).sum())

    return write
