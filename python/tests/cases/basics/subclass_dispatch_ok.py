import torch

main, side = torch.cuda.current_stream(), torch.cuda.Stream()


class T(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return super().__torch_dispatch__(func, types, args, kwargs or {})


x = torch.ones(4, device="cuda")
t = torch.Tensor._make_subclass(T, x)
side.wait_stream(main)
with torch.cuda.stream(side):
    t.mul_(2)
main.wait_stream(side)
y = x.sum()
