"""A command under `torchrun`.

The first process runs the notebooks. Just before one that embeds or trains, all processes do that work together and
leave it in the run's cache, where the notebook finds it.
"""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from torch import distributed as dist

from reviewlm import pretrained
from reviewlm.errors import InputError
from reviewlm.hardware.device import resolve
from reviewlm.progress import text_bars
from reviewlm.report import pipeline
from reviewlm.run import cache
from reviewlm.run.reader import Run
from reviewlm.run.stages import CLUSTERING, model_of
from reviewlm.settings import Settings
from reviewlm.training import distributed

TIMEOUT = timedelta(days=7)  # the others wait while a notebook runs; torchrun stops them all if one fails
_STOP = "stop"


def join(command: str, settings: Settings, folder: Path, **options: Any) -> Path | None:
    """As `pipeline.update` in the first process. The others help, and give None."""
    os.environ.update(text_bars())
    with _joined(settings.device) as store:
        turns = (f"stage/{turn}" for turn in itertools.count())
        if distributed.rank():
            while (stage := store.get(next(turns)).decode()) != _STOP:
                _work_ahead(stage, settings, folder)
            return None

        def call_on_all(stage: str) -> None:
            store.set(next(turns), stage)
            _work_ahead(stage, settings, folder)

        try:
            return pipeline.update(command, settings, folder, before=call_on_all, **options)
        finally:
            store.set(next(turns), _STOP)


@contextmanager
def _joined(device: str) -> Iterator[dist.Store]:
    """Join the other processes, each on a GPU of its own if there are GPUs."""
    if device != "cpu" and (local := int(os.environ["LOCAL_RANK"])) < torch.cuda.device_count():
        with suppress(RuntimeError):  # `resolve` says why. It runs an operation, so the GPU is chosen first.
            torch.cuda.set_device(local)
    on_gpu = resolve(device).type == "cuda"
    if on_gpu and (":" in device or int(os.environ["LOCAL_WORLD_SIZE"]) > torch.cuda.device_count()):
        raise InputError("Each process needs a GPU of its own. Use device=auto and --nproc-per-node gpu.")
    store, rank, size = next(dist.rendezvous("env://", timeout=TIMEOUT))
    dist.init_process_group("nccl" if on_gpu else "gloo", store=store, rank=rank, world_size=size, timeout=TIMEOUT)
    try:
        yield store
    finally:
        dist.destroy_process_group()


def _work_ahead(stage: str, settings: Settings, folder: Path) -> None:
    if not folder.exists():
        raise InputError(f"Process {distributed.rank()} cannot see {folder}. Give --out a folder that all hosts share.")
    if stage == CLUSTERING:
        _embed(settings, folder)
    elif model := model_of(stage):
        list(Run(folder, device=settings.device).fit(model, settings=settings, stage=stage).epochs(_label("training")))
    pretrained.unload()
    torch.cuda.empty_cache()


def _embed(settings: Settings, folder: Path) -> None:
    embedder = cache.embedder(folder, settings.embedder, settings.device, save=True, prefix=settings.embedder_prefix)
    blocks = embedder.missing(Run(folder).corpus["text"].tolist())
    dist.barrier()  # all have seen the same cache, before any adds to it
    embedder.embed(distributed.shard(blocks), label=_label("embedding"))
    dist.barrier()


def _label(work: str) -> str:
    return "" if distributed.rank() else f"{work} in {distributed.world_size()} processes"
