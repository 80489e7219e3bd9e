import torch

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
x = torch.zeros(1 << 21, device="cuda")
side.wait_stream(main)
with torch.cuda.stream(side):
    x[0::2].fill_(1)
x[-2:].fill_(2)
