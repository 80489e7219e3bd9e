# FSDP1, and FSDP2 with tensor parallelism or distributed checkpoints. The argument picks one.
import os
import sys

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
import torch.nn as nn
import torch.nn.functional as F
from torch.distributed.device_mesh import init_device_mesh

mode = sys.argv[1]
dist.init_process_group("cpu:gloo,cuda:nccl" if mode.startswith("dcp") else "nccl")
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.w1, self.w2 = nn.RMSNorm(32), nn.Linear(32, 64), nn.Linear(64, 32)

    def forward(self, x):
        return x + self.w2(F.dropout(F.silu(self.w1(self.norm(x))), 0.1))


model = nn.Sequential(nn.Embedding(64, 32), Block(), Block(), Block(), nn.Linear(32, 64))
if mode.startswith("fsdp1"):
    from torch.distributed.fsdp import (
        CPUOffload,
        FullStateDictConfig,
        MixedPrecision,
        StateDictType,
    )
    from torch.distributed.fsdp import FullyShardedDataParallel as FSDP
    from torch.distributed.fsdp.wrap import ModuleWrapPolicy

    model = FSDP(
        model,
        auto_wrap_policy=ModuleWrapPolicy({Block}),
        device_id=torch.cuda.current_device(),
        mixed_precision=MixedPrecision(param_dtype=torch.bfloat16, reduce_dtype=torch.float32),
        use_orig_params=True,
        sync_module_states=True,
        cpu_offload=CPUOffload(mode == "fsdp1_offload"),
    )
else:
    from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

    model.cuda()
    if mode == "tp":
        from torch.distributed.tensor.parallel import (
            ColwiseParallel,
            RowwiseParallel,
            parallelize_module,
        )

        both = init_device_mesh(
            "cuda", (dist.get_world_size() // 2, 2), mesh_dim_names=("dp", "tp")
        )
        for block in model[1:4]:
            parallelize_module(
                block, both["tp"], {"w1": ColwiseParallel(), "w2": RowwiseParallel()}
            )
        mesh = both["dp"]
    else:
        mesh = init_device_mesh("cuda", (dist.get_world_size(),))
    for part in [*model[1:4], model]:
        fully_shard(part, mesh=mesh, mp_policy=MixedPrecisionPolicy(torch.bfloat16))
opt = torch.optim.AdamW(model.parameters(), lr=1e-3, foreach=False if mode == "tp" else None)
future = None
for step in range(3):
    ids = torch.randint(0, 64, (2, 8), device="cuda")
    F.cross_entropy(model(ids).flatten(0, 1).float(), ids.flatten()).backward()
    if mode.startswith("fsdp1"):
        model.clip_grad_norm_(1.0)
    opt.step()
    opt.zero_grad()
    if mode.startswith("dcp"):
        from torch.distributed.checkpoint.state_dict import get_state_dict

        state = dict(zip(("model", "optim"), get_state_dict(model, opt), strict=False))
        path = f"out/{mode}/{step}"
        if mode == "dcp":
            dcp.save(state, checkpoint_id=path)
        else:
            if future is not None:
                future.result()
            future = dcp.async_save(state, checkpoint_id=path)
if future is not None:
    future.result()
if mode == "fsdp1_full":
    with FSDP.state_dict_type(
        model,
        StateDictType.FULL_STATE_DICT,
        FullStateDictConfig(offload_to_cpu=True, rank0_only=True),
    ):
        model.state_dict()
    FSDP.optim_state_dict(model, opt)
dist.destroy_process_group()
