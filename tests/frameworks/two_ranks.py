"""Two ranks of two workers each read out/pairs, and save the pairs that they saw. `streaming` is the guide's code."""

import json
import os
from pathlib import Path

import streaming
import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler

import beam_pipeline as pf


def pairs(loader):
    found = []
    for batch in loader:
        dist.barrier()  # a rank with a batch more than the other would fail here
        found += zip(batch["id_1"], batch["id_2"], strict=True)
    return found


def read(rank):
    dist.init_process_group("gloo", init_method=f"file://{os.getcwd()}/ranks", rank=rank, world_size=2)
    records = pf.Records("out/pairs", text=True)
    sampler, seen = DistributedSampler(records), {"Records": [], "batches": []}
    for epoch, start in enumerate(["fork", "spawn"]):
        sampler.set_epoch(epoch)
        options = {"num_workers": 2, "collate_fn": records.collate, "multiprocessing_context": start}
        seen["Records"].append(pairs(DataLoader(records, 32, sampler=sampler, **options)))
        seen["batches"].append(pairs(streaming.loader(rank, 2, epoch)))
    Path(f"rank-{rank}.json").write_text(json.dumps(seen))
    dist.destroy_process_group()


if __name__ == "__main__":
    torch.multiprocessing.start_processes(read, nprocs=2, start_method="fork")
