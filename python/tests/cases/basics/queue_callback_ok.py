import torch

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
w = torch.ones(4, device="cuda", requires_grad=True)


def hook(p):
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        p.grad.div_(2)
    torch.autograd.Variable._execution_engine.queue_callback(
        lambda: torch.cuda.current_stream().wait_stream(side)
    )


w.register_post_accumulate_grad_hook(hook)
(w * 2).sum().backward()
n = w.grad.norm()
