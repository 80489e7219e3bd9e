import torch

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
p = torch.ones(2, 8, device="cuda")
q = torch.ones(8, device="cuda")
side.wait_stream(main)
with torch.cuda.stream(side):
    q.mul_(2)
    tok = torch.multinomial(p.softmax(-1), 1)
main.wait_stream(side)
y = q.sum()
