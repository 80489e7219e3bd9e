import torch

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
w = torch.ones(4, device="cuda", requires_grad=True)


def hook(p):
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        p.grad.div_(2)


w.register_post_accumulate_grad_hook(hook)
(w * 2).sum().backward()
n = w.grad.norm()
