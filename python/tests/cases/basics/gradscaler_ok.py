import torch
from torch import nn

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
m = nn.Linear(4, 4).cuda()
opt = torch.optim.AdamW(m.parameters(), fused=True)
sc = torch.amp.GradScaler("cuda", init_scale=2.0)
for _ in range(2):
    with torch.autocast("cuda"):
        loss = m(torch.ones(2, 4, device="cuda")).sum()
    sc.scale(loss).backward()
    side.wait_stream(main)
    with torch.cuda.stream(side):
        m.weight.grad.div_(2)
    main.wait_stream(side)
    sc.unscale_(opt)
    nn.utils.clip_grad_norm_(m.parameters(), 1.0)
    sc.step(opt)
    sc.update()
    opt.zero_grad()
