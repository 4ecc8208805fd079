"""What a user would do in place of `fluent`: prompt its backbone, or fine-tune a small model. Both on a run's clusters."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM, AutoTokenizer

from reviewlm.device import tuning

TUNED, BATCH, RATE = "distilbert/distilgpt2", 32, 2e-4
SAMPLING = {"do_sample": True, "temperature": 0.8, "min_p": 0.05, "top_k": 0, "max_new_tokens": 64}


def fine_tuned(training: pd.DataFrame, asked: Sequence[int], device: torch.device, name: str = TUNED) -> list[str]:
    """All of the model learns for an epoch from `text`, after a new token for each `cluster`. Then it writes."""
    torch.manual_seed(0)
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name)
    first, end = len(tokenizer), tokenizer.eos_token_id
    model.resize_token_embeddings(first + 1 + max(*asked, *training["cluster"]), mean_resizing=False)
    encoded = zip(training["cluster"], tokenizer(training["text"].tolist()).input_ids, strict=True)
    reviews = sorted((torch.tensor([end, first + cluster, *ids[:200], end]) for cluster, ids in encoded), key=len)
    starts = np.random.default_rng(0).permutation(range(0, len(reviews), BATCH))
    optimizer = torch.optim.AdamW(model.to(device).train().parameters(), RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(starts))
    words_per_batch = sum(map(len, reviews)) / len(starts)
    for start in starts:
        ids = pad_sequence(reviews[start : start + BATCH], batch_first=True, padding_value=-100).to(device)
        with torch.autocast(device.type, torch.bfloat16, enabled=bool(tuning(device).training_products)):
            logits = model(ids[:, :-1].clamp(min=0), use_cache=False).logits[:, 1:]
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), ids[:, 2:].flatten(), reduction="sum")
        (loss / words_per_batch).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()

    texts = []
    for prompts in torch.tensor([[end, first + cluster] for cluster in asked], device=device).split(100):
        written = model.eval().generate(prompts, attention_mask=torch.ones_like(prompts), pad_token_id=end, **SAMPLING)
        texts += tokenizer.batch_decode(written.where(written < first, end), skip_special_tokens=True)
    return texts
