# DistributedDataParallel with autocast, GradScaler and fused AdamW. The argument picks a variation.
import contextlib
import os
import sys

import torch
import torch.distributed as dist
import torch.nn as nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

mode = sys.argv[1]
dist.init_process_group("nccl")
rank, local = dist.get_rank(), int(os.environ["LOCAL_RANK"])
torch.cuda.set_device(local)
torch.manual_seed(rank)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.bn, self.b, self.extra = (
            nn.Linear(16, 32),
            nn.BatchNorm1d(32),
            nn.Linear(32, 4),
            nn.Linear(32, 32),
        )

    def forward(self, x, extra=True):
        h = self.bn(self.a(x)).relu()
        return self.b(self.extra(h) if extra else h)


model = Net().cuda()
if mode == "syncbn":
    model = nn.SyncBatchNorm.convert_sync_batchnorm(model)
model = DDP(
    model, device_ids=[local], find_unused_parameters=mode == "unused", gradient_as_bucket_view=True
)

if mode == "fp16hook":
    model.register_comm_hook(None, default_hooks.fp16_compress_hook)
if mode == "powersgd":
    model.register_comm_hook(
        powerSGD_hook.PowerSGDState(None, start_powerSGD_iter=2), powerSGD_hook.powerSGD_hook
    )
if mode == "racyhook":  # BUG: hands DDP a finished future while the all-reduce is still running

    def hook(_, bucket):
        dist.all_reduce(bucket.buffer(), async_op=True)
        fut = torch.futures.Future()
        fut.set_result(bucket.buffer())
        return fut

    model.register_comm_hook(None, hook)
if mode == "racyhook2":  # BUG: scales the bucket on the compute stream while it is being reduced

    def hook(_, bucket):
        fut = dist.all_reduce(bucket.buffer(), async_op=True).get_future()
        bucket.buffer().div_(dist.get_world_size())
        return fut.then(lambda f: f.value()[0])

    model.register_comm_hook(None, hook)
if mode.startswith("zero"):
    from torch.distributed.optim import ZeroRedundancyOptimizer

    opt = ZeroRedundancyOptimizer(model.parameters(), optimizer_class=torch.optim.AdamW, lr=1e-3)
else:
    opt = torch.optim.AdamW(model.parameters(), lr=1e-3, fused=True)
scaler = torch.amp.GradScaler("cuda")
n = 24 + (8 * rank if mode in ("join", "uneven") else 0)
data = TensorDataset(torch.randn(n, 16), torch.randint(0, 4, (n,)))
sampler = None if mode in ("join", "uneven") else DistributedSampler(data)
loader = DataLoader(
    data, batch_size=4, sampler=sampler, num_workers=2 if mode == "plain" else 0, pin_memory=True
)
side = torch.cuda.Stream()
with model.join() if mode == "join" else contextlib.nullcontext():
    for x, y in loader:
        if mode.startswith("prefetch"):  # apex-style prefetcher; without record_stream it is a BUG
            with torch.cuda.stream(side):
                x, y = x.cuda(non_blocking=True), y.cuda(non_blocking=True)
            torch.cuda.current_stream().wait_stream(side)
            if mode == "prefetch_ok":
                x.record_stream(torch.cuda.current_stream())
                y.record_stream(torch.cuda.current_stream())
        else:
            x, y = x.cuda(non_blocking=True), y.cuda(non_blocking=True)
        with torch.autocast("cuda", dtype=torch.float16):
            loss = nn.functional.cross_entropy(model(x, extra=mode != "unused" or rank == 0), y)
        opt.zero_grad(set_to_none=True)
        scaler.scale(loss).backward()
        scaler.unscale_(opt)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(opt)
        scaler.update()
        if mode == "logloss" and rank == 0:  # BUG: a collective on rank 0 only
            dist.all_reduce(loss.detach())
if mode == "zero":
    opt.consolidate_state_dict(to=0)
    if rank == 0:
        torch.save(opt.state_dict(), os.devnull)
if mode == "gather_obj":  # uneven evaluation results, gathered the usual way
    out = [None] * dist.get_world_size()
    dist.all_gather_object(out, list(range(3 + rank)))
    size = torch.tensor([3 + rank], device="cuda")
    dist.all_reduce(size, op=dist.ReduceOp.MAX)
    padded = torch.zeros(int(size), device="cuda")
    dist.all_gather([torch.empty_like(padded) for _ in out], padded)
dist.barrier()
dist.destroy_process_group()
