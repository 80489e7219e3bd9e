import torch

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
x = torch.zeros(8, device="cuda")
mask = x == 0
side.wait_stream(main)
with torch.cuda.stream(side):
    x[mask] = 1.0
main.wait_stream(side)
y = x.sum()
