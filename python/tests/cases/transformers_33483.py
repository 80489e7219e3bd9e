"""huggingface/transformers PR 33483 (issue 30228); DeepSpeed 8262 has the same shape. Needs
transformers 5.27.

generate() on a sharded model: a rank that finishes early leaves the others alone in the next
all-gather. --fixed is synced_gpus=True, under which the ranks all-reduce a flag and go on until
all have finished. --fsdp1 wraps with FullyShardedDataParallel, as the reporter did.
"""

import contextlib
import sys

import torch
import torch.distributed as dist
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from transformers import LlamaConfig, LlamaForCausalLM

dist.init_process_group("nccl")
rank = dist.get_rank()
torch.cuda.set_device(rank)
torch.manual_seed(0)
config = LlamaConfig(
    vocab_size=64,
    hidden_size=16,
    intermediate_size=32,
    num_hidden_layers=1,
    num_attention_heads=2,
    eos_token_id=None,
    pad_token_id=0,
)
model = LlamaForCausalLM(config).cuda()
if "--fsdp1" in sys.argv:
    model.model.layers[0] = FullyShardedDataParallel(model.model.layers[0], device_id=rank)
    root = FullyShardedDataParallel(model, device_id=rank)
    with torch.no_grad():
        root(torch.ones(1, 2, dtype=torch.long, device="cuda"))
    whole = FullyShardedDataParallel.summon_full_params(root, recurse=False)
else:
    whole = contextlib.nullcontext()
    fully_shard(model.model.layers[0])
    fully_shard(model)
prompt = torch.randint(1, 64, (1, 3 + 2 * rank), device="cuda")
with whole:
    model.generate(prompt, max_length=8, do_sample=False, synced_gpus="--fixed" in sys.argv)
dist.barrier()
