# a growing resize_ copies the old contents on the current stream, and `side` reads them with no
# wait
import torch

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
buf = torch.ones(8, device="cuda")
side.wait_stream(main)
buf.resize_(1024)
with torch.cuda.stream(side):
    y = buf[:8].sum()
