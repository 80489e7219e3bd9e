import torch

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
x = torch.ones(4, device="cuda", requires_grad=True)
side.wait_stream(main)
with torch.cuda.stream(side):
    (g,) = torch.autograd.grad((x**3).sum(), x, create_graph=True)
    p = g.norm()
main.wait_stream(side)
(p + 1).backward()
