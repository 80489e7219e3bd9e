import torch

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
p = torch.ones(8, device="cuda")
side.wait_stream(main)
with torch.cuda.stream(side):
    y = p.sum()
p.storage().resize_(0)
z = torch.zeros(8, device="cuda")
