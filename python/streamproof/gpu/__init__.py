"""The recorder for CUDA builds of PyTorch, whose own C++ runs over the virtual GPU."""
