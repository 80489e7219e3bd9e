# without set_device, synchronize() on rank 1 waits for GPU 0, while the copy is on GPU 1
import torch
import torch.distributed as dist

dist.init_process_group("nccl")
dev = torch.device("cuda", dist.get_rank())
h = torch.ones(8, device=dev).to("cpu", non_blocking=True)
torch.cuda.synchronize()
h.tolist()
