# the column halves are disjoint
import torch

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
x = torch.zeros(4096, 512, device="cuda")
side.wait_stream(main)
with torch.cuda.stream(side):
    x[:, :256].fill_(1)
x[:, 256:].fill_(2)
