import torch

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
x = torch.zeros(8, device="cuda")
i = torch.arange(4, device="cuda")
v = torch.ones(4, device="cuda")
side.wait_stream(main)
with torch.cuda.stream(side):
    x.scatter_add_(0, i, v)
    x[i] = v
y = x.sum()
