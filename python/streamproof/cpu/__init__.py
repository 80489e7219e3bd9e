"""The recorder for CPU builds of PyTorch, which imitates `torch.cuda` and NCCL in Python."""
