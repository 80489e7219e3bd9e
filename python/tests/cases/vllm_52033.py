"""vllm-project/vllm PR 52033 (after the revert 52024). Stand-alone.

Inside a CUDA graph, a shared expert reads the hidden state on a second stream while the routed
experts update it in place. --fixed gives the routed experts a copy, as quantizing their input
does.
"""

import sys

import torch

shared, routed = (torch.randn(16, 16, device="cuda") for _ in range(2))
static = torch.zeros(4, 16, device="cuda")
aux = torch.cuda.Stream()


def layer(x):
    hidden = x.relu()
    main = torch.cuda.current_stream()
    aux.wait_stream(main)
    with torch.cuda.stream(aux):
        extra = hidden @ shared
    own = hidden.clone() if "--fixed" in sys.argv else hidden
    own.mul_(routed[0])
    main.wait_stream(aux)
    return own + extra


graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    out = layer(static)
for _ in range(3):
    static.copy_(torch.randn(4, 16))
    graph.replay()
    out.sum().item()
