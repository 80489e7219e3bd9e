import torch

main, side = torch.cuda.current_stream(), torch.cuda.Stream()


class F(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w):
        ctx.save_for_backward(x, w)
        return x @ w

    @staticmethod
    def backward(ctx, g):
        x, _w = ctx.saved_tensors
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            gw = x.t() @ g
        torch.cuda.current_stream().wait_stream(side)
        return None, gw


w = torch.ones(4, 4, device="cuda", requires_grad=True)
x = torch.ones(2, 4, device="cuda")
F.apply(x, w).sum().backward()
n = w.grad.norm()
