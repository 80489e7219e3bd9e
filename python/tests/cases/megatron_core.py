# Megatron-Core with the distributed optimizer and both overlaps.
import argparse
import os

import torch
from megatron.core import parallel_state as ps
from megatron.core.distributed import (
    DistributedDataParallel,
    DistributedDataParallelConfig,
    finalize_model_grads,
)
from megatron.core.models.gpt.gpt_layer_specs import get_gpt_layer_local_spec
from megatron.core.models.gpt.gpt_model import GPTModel
from megatron.core.optimizer import OptimizerConfig, get_megatron_optimizer
from megatron.core.pipeline_parallel.schedules import get_forward_backward_func
from megatron.core.tensor_parallel.random import model_parallel_cuda_manual_seed
from megatron.core.transformer.module import Float16Module
from megatron.core.transformer.transformer_config import TransformerConfig

p = argparse.ArgumentParser()
for flag in ("tp", "pp", "ep"):
    p.add_argument(f"--{flag}", type=int, default=1)
p.add_argument("--nan-check", action="store_true")
a = p.parse_args()

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
torch.distributed.init_process_group("nccl")
ps.initialize_model_parallel(a.tp, a.pp, expert_model_parallel_size=a.ep)
torch.manual_seed(123)
model_parallel_cuda_manual_seed(123)
moe = (
    {
        "num_moe_experts": 4,
        "expert_model_parallel_size": a.ep,
        "moe_token_dispatcher_type": "alltoall",
        "moe_router_topk": 2,
    }
    if a.ep > 1
    else {}
)
config = TransformerConfig(
    num_layers=2,
    hidden_size=32,
    num_attention_heads=4,
    bf16=True,
    params_dtype=torch.bfloat16,
    pipeline_dtype=torch.bfloat16,
    tensor_model_parallel_size=a.tp,
    pipeline_model_parallel_size=a.pp,
    add_bias_linear=False,
    **moe,
)
gpt = GPTModel(
    config,
    get_gpt_layer_local_spec(num_experts=moe.get("num_moe_experts")),
    vocab_size=128,
    max_sequence_length=16,
    pre_process=ps.is_pipeline_first_stage(),
    post_process=ps.is_pipeline_last_stage(),
).cuda()
model = DistributedDataParallel(
    config,
    DistributedDataParallelConfig(
        use_distributed_optimizer=True,
        overlap_grad_reduce=True,
        overlap_param_gather=True,
        bucket_size=5000,
        grad_reduce_in_fp32=True,
        check_for_nan_in_grad=a.nan_check,
    ),
    Float16Module(config, gpt),
)
optimizer = get_megatron_optimizer(
    OptimizerConfig(
        lr=1e-3,
        bf16=True,
        params_dtype=torch.bfloat16,
        use_distributed_optimizer=True,
        overlap_param_gather=True,
    ),
    [model],
)
config.no_sync_func, config.finalize_model_grads_func, config.grad_scale_func = (
    model.no_sync,
    finalize_model_grads,
    optimizer.scale_loss,
)


def forward_step(_, model):
    tokens = torch.randint(0, 128, (2, 16)).cuda(non_blocking=True)
    positions = torch.arange(16, device="cuda").expand(2, -1)
    mask = torch.ones(1, 1, 16, 16, device="cuda").triu(1).bool()
    return model(tokens, positions, mask, labels=tokens), lambda out: (
        out.float().mean(),
        {"loss": out.float().mean().detach()},
    )


for step in range(3):
    model.zero_grad_buffer()
    optimizer.zero_grad()
    get_forward_backward_func()(
        forward_step_func=forward_step,
        data_iterator=None,
        model=[model],
        num_microbatches=4,
        seq_length=16,
        micro_batch_size=2,
        forward_only=False,
    )
    print(step, optimizer.step())
