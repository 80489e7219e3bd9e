import torch

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
x = torch.zeros(8, device="cuda")
side.wait_stream(main)
with torch.cuda.stream(side):
    x[:4] = 1.0
main.wait_stream(side)
y = x.sum()
