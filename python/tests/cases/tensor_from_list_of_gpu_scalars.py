# torch.tensor reads each scalar on the default stream, which never waited for `side`
import torch

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
with torch.cuda.stream(side):
    losses = [torch.ones(8, device="cuda").sum() for _ in range(2)]
mean = torch.tensor(losses).mean()
