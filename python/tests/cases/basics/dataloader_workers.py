import torch

data = torch.utils.data.DataLoader(
    torch.utils.data.TensorDataset(torch.ones(12, 4)), batch_size=4, pin_memory=True, num_workers=0
)
for (b,) in data:
    b.cuda(non_blocking=True).sum()
