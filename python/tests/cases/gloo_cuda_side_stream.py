"""All-reduce over Gloo a CUDA covariance that a side stream computes."""

import os
import sys

import torch
import torch.distributed as dist

MODES = ("good", "joined", "bad")


def main(mode):
    rank, _world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    dev = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    torch.cuda.set_device(dev)
    dist.init_process_group("gloo")
    torch.manual_seed(0)

    acts = torch.randn(6, 4, device=dev) + rank
    cov = torch.empty(4, 4, device=dev)
    compute, side = torch.cuda.current_stream(), torch.cuda.Stream()
    side.wait_stream(compute)
    with torch.cuda.stream(side):
        torch.mm(acts.t(), acts, out=cov)
        if mode == "good":
            dist.all_reduce(cov)
    if mode == "joined":
        compute.wait_stream(side)
    if mode != "good":
        dist.all_reduce(cov)
    compute.wait_stream(side)
    print(cov.diagonal().sum().item())
    dist.destroy_process_group()


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in MODES:
        sys.exit(f"usage: {sys.argv[0]} {'|'.join(MODES)}")
    main(sys.argv[1])
