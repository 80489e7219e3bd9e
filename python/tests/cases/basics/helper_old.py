import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)
main, side = torch.cuda.current_stream(), torch.cuda.Stream()


def reduce(x, wait):
    if wait:
        side.wait_stream(main)
    with torch.cuda.stream(side):
        dist.all_reduce(x)


def make():
    return torch.ones(8, device="cuda")


metrics = make()
reduce(metrics, False)
grads = make()
reduce(grads, True)
torch.cuda.synchronize()
