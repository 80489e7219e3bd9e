import torch

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
p = torch.ones(8, device="cuda")
q = torch.ones(8, device="cuda")
side.wait_stream(main)
with torch.cuda.stream(side):
    y = p.sum()
main.wait_stream(side)
p.set_(q)
z = torch.zeros(8, device="cuda")
