"""Data-parallel training that reduces gradients while backward goes on. It has a race."""

import torch
import torch.distributed as dist

dist.init_process_group("nccl")
torch.cuda.set_device(dist.get_rank())
layers = [torch.nn.Linear(64, 64, bias=False) for _ in range(4)]
model = torch.nn.Sequential(*layers).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
reduction = torch.cuda.Stream()
buckets = [torch.empty(64, 64, device="cuda") for _ in range(2)]


def reduce_gradient(weight: torch.Tensor) -> None:
    assert weight.grad is not None
    buckets.reverse()  # the two take turns
    bucket = buckets[0]
    compute = torch.cuda.current_stream()
    bucket.copy_(weight.grad)
    reduction.wait_stream(compute)
    with torch.cuda.stream(reduction):
        dist.all_reduce(bucket)
        weight.grad.copy_(bucket)


for layer in layers:
    layer.weight.register_post_accumulate_grad_hook(reduce_gradient)

for _ in range(2):
    model(torch.randn(8, 64, device="cuda")).square().mean().backward()
    torch.cuda.current_stream().wait_stream(reduction)
    optimizer.step()
    optimizer.zero_grad()
