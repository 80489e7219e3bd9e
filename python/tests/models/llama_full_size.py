"""A Llama of real size, with the default buckets: llama_full_size.py zero2|fsdp2 7b|70b"""

import os
import sys

import torch
from transformers import AutoModelForCausalLM, LlamaConfig

SIZES = {
    "7b": {
        "hidden_size": 4096,
        "intermediate_size": 11008,
        "num_hidden_layers": 32,
        "num_attention_heads": 32,
        "vocab_size": 32000,
    },
    "70b": {
        "hidden_size": 8192,
        "intermediate_size": 28672,
        "num_hidden_layers": 80,
        "num_attention_heads": 64,
        "num_key_value_heads": 8,
        "vocab_size": 128256,
    },
}
strategy, size = sys.argv[1:3]
config = LlamaConfig(**SIZES[size], max_position_embeddings=4096, use_cache=False)
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))

if strategy == "zero2":
    import deepspeed

    deepspeed.init_distributed()
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    engine, *_ = deepspeed.initialize(
        model=model,
        model_parameters=model.parameters(),
        config={
            "train_micro_batch_size_per_gpu": 1,
            "bf16": {"enabled": True},
            "gradient_clipping": 1.0,
            "optimizer": {"type": "AdamW", "params": {"lr": 1e-4}},
            "zero_optimization": {"stage": 2, "overlap_comm": True},
        },
    )
    for _ in range(2):
        ids = torch.randint(0, 100, (1, 4096), device="cuda")
        engine.backward(engine(ids, labels=ids).loss)
        engine.step()
else:
    from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

    torch.distributed.init_process_group("nccl")
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config)
    for part in [*model.model.layers, model]:
        fully_shard(part, mp_policy=MixedPrecisionPolicy(torch.bfloat16, torch.float32))
    model.to_empty(device="cuda")
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    for _ in range(2):
        ids = torch.randint(0, 100, (1, 4096), device="cuda")
        model(ids, labels=ids).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
