import torch

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
x = torch.zeros(2, 16, 3, 4, 8, device="cuda")
q, k, v = x.permute(2, 0, 3, 1, 4).unbind(0)
side.wait_stream(main)
with torch.cuda.stream(side):
    q.mul_(2)
y = x[1, 5].sum()
