import torch
from torch import nn

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
m = nn.Linear(4, 4).cuda()
opt = torch.optim.AdamW(m.parameters(), foreach=True)
x = torch.ones(2, 4, device="cuda")
for _ in range(2):
    m(x).sum().backward()
    side.wait_stream(main)
    with torch.cuda.stream(side):
        opt.step()
        opt.zero_grad(set_to_none=False)
    main.wait_stream(side)
