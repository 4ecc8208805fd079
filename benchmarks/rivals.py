"""What a user would do in place of `fluent`: prompt its backbone, or fine-tune a small model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM, AutoTokenizer

from reviewlm.fluent.prompts import LABEL
from reviewlm.hardware.device import tuning
from reviewlm.hardware.linear import speed_up
from reviewlm.progress import progress

TUNED, BATCH, RATE = "distilbert/distilgpt2", 32, 2e-4
EXAMPLES = 4
END = 0  # the fine-tuned model's id for the end of a text
SAMPLING = {"do_sample": True, "temperature": 0.8, "min_p": 0.05, "top_k": 0, "max_new_tokens": 64}  # as fluent's


def prompted(training: pd.DataFrame, asked: Sequence[int], device: torch.device, name: str) -> list[str]:
    """Each review goes on from a list of its own: the `text` of four random training reviews of its `cluster`."""
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    model = AutoModelForCausalLM.from_pretrained(name, dtype=tuning(device).narrow_products or torch.float32)
    speed_up(model.to(device))
    rng, members = np.random.default_rng(0), dict(list(training.groupby("cluster")["text"]))
    examples = [members[cluster].sample(frac=1, random_state=rng).head(EXAMPLES) for cluster in asked]
    prompts = pd.Series(["".join(f"{LABEL} " + texts + "\n\n") + LABEL for texts in examples])
    order, texts = prompts.str.len().argsort().to_numpy(), prompts.copy()
    for rows in progress(np.array_split(order, 1 + len(order) // 64), "prompting"):
        batch = tokenizer(prompts[rows].tolist(), padding=True, return_tensors="pt").to(device)
        written = model.generate(**batch, pad_token_id=tokenizer.pad_token_id, **SAMPLING)
        texts[rows] = tokenizer.batch_decode(written[:, batch.input_ids.shape[1] :], skip_special_tokens=True)
    return [text.strip().partition("\n")[0] for text in texts]


def fine_tuned(training: pd.DataFrame, asked: Sequence[int], device: torch.device, name: str) -> list[str]:
    """All of a GPT-2 learns for an epoch from `text`, after a new token for each `cluster`. Then it writes.

    To save time it keeps only the tokens that the reviews hold, and has no dropout, which one epoch does not need.
    """
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(name)
    quick = {"activation_function": "gelu_pytorch_tanh", "attn_pdrop": 0, "embd_pdrop": 0, "resid_pdrop": 0}
    model = AutoModelForCausalLM.from_pretrained(name, **quick)
    encoded = [ids[:200] for ids in tokenizer(training["text"].tolist()).input_ids]
    kept = [tokenizer.eos_token_id, *sorted({token for ids in encoded for token in ids} - {tokenizer.eos_token_id})]
    places, vectors, first = (
        {token: place for place, token in enumerate(kept)},
        model.lm_head.weight.data[kept],
        len(kept),
    )
    model.resize_token_embeddings(first + 1 + max(*asked, *training["cluster"]), mean_resizing=False)
    model.lm_head.weight.data[:first], model.lm_head.weight.data[first:] = vectors, vectors.mean(0)
    pairs = zip(training["cluster"], encoded, strict=True)
    reviews = sorted((torch.tensor([END, first + c, *map(places.get, ids), END]) for c, ids in pairs), key=len)
    _train_for_an_epoch(model.to(device), reviews)

    speed_up(model.eval())
    texts, options = [], SAMPLING | {"pad_token_id": END, "eos_token_id": END}
    for prompts in torch.tensor([[END, first + cluster] for cluster in asked], device=device).split(200):
        written = model.generate(prompts, attention_mask=torch.ones_like(prompts), **options).cpu()
        texts += tokenizer.batch_decode(
            torch.tensor(kept)[written.where(written < first, END)], skip_special_tokens=True
        )
    return texts


def _train_for_an_epoch(model: Any, reviews: list[torch.Tensor]) -> None:
    """`reviews` are sorted by length, so that a batch needs little padding."""
    starts = np.random.default_rng(0).permutation(range(0, len(reviews), BATCH))
    optimizer = torch.optim.AdamW(model.train().parameters(), RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(starts))
    words_per_batch, device = sum(map(len, reviews)) / len(starts), model.device
    for start in progress(starts, "fine-tuning"):
        ids = pad_sequence(reviews[start : start + BATCH], batch_first=True, padding_value=-100).to(device)
        with torch.autocast(device.type, torch.bfloat16, enabled=bool(tuning(device).narrow_products)):
            logits = model(ids[:, :-1].clamp(min=0), use_cache=False).logits[:, 1:]
            loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), ids[:, 2:].flatten(), reduction="sum")
        (loss / words_per_batch).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
