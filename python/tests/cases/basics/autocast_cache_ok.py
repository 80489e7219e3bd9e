import torch
from torch import nn

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
m = nn.Linear(4, 4).cuda()
x = torch.ones(2, 4, device="cuda")
side.wait_stream(main)
with torch.autocast("cuda", dtype=torch.bfloat16, cache_enabled=False):
    with torch.cuda.stream(side):
        a = m(x)
    b = m(x)
    main.wait_stream(side)
