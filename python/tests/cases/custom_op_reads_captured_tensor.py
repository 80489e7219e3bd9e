# the operator reads `table` on the default stream while `side` writes it
import torch

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
table = torch.ones(4, device="cuda")


@torch.library.custom_op("t::lookup", mutates_args=())
def lookup(x: torch.Tensor) -> torch.Tensor:
    return x * table


x = torch.ones(4, device="cuda")
side.wait_stream(main)
with torch.cuda.stream(side):
    table.mul_(2)
y = lookup(x)
