# Hugging Face Trainer on a tiny Qwen2, with evaluation and saving.
import argparse

import torch
from transformers import (
    AutoModelForCausalLM,
    Qwen2Config,
    Trainer,
    TrainingArguments,
)

p = argparse.ArgumentParser()
p.add_argument("--zero", type=int, default=2)
p.add_argument("--bucket", default="5000")
p.add_argument("--hang", default="")
p.add_argument("--fsdp", action="store_true")
p.add_argument("--nosave", action="store_true")
p.add_argument("--steps", type=int, default=4)
p.add_argument("--out", default="out/hf")
p.add_argument("--local_rank", type=int, default=-1)
p.add_argument("--one-wait", action="store_true", help="add the one wait that makes 0.17.4 safe")
a = p.parse_args()
if a.one_wait:
    from deepspeed.runtime.zero.stage_1_and_2 import DeepSpeedZeroOptimizer as Z

    def reduce_ipg_grads(self, real=Z.reduce_ipg_grads):
        real(self)
        torch.cuda.current_stream().wait_stream(self.reduction_stream)

    Z.reduce_ipg_grads = reduce_ipg_grads
bucket = a.bucket if a.bucket == "auto" else int(a.bucket)
zero = {
    "stage": a.zero,
    "overlap_comm": True,
    "contiguous_gradients": True,
    "reduce_bucket_size": bucket,
}
if a.zero == 2:
    zero.update(allgather_partitions=True, allgather_bucket_size=5e8, reduce_scatter=True)
if a.zero == 3:
    zero.update(
        stage3_prefetch_bucket_size="auto",
        stage3_param_persistence_threshold="auto",
        stage3_gather_16bit_weights_on_model_save=True,
    )
ds = {
    "bf16": {"enabled": "auto"},
    "zero_optimization": zero,
    "gradient_accumulation_steps": "auto",
    "gradient_clipping": "auto",
    "train_batch_size": "auto",
    "train_micro_batch_size_per_gpu": "auto",
}


def sample(i):
    ids = torch.randint(0, 128, (16,), generator=torch.Generator().manual_seed(i))
    return {"input_ids": ids, "attention_mask": torch.ones_like(ids), "labels": ids.clone()}


args = TrainingArguments(
    output_dir=a.out,
    per_device_train_batch_size=2,
    per_device_eval_batch_size=2,
    max_steps=a.steps,
    bf16=True,
    gradient_checkpointing=True,
    logging_steps=1,
    eval_strategy="steps",
    eval_steps=2,
    save_strategy="no" if a.nosave else "steps",
    save_steps=2,
    report_to="none",
    disable_tqdm=True,
    deepspeed=ds if a.zero else None,
    **({"fsdp": True} if a.fsdp else {}),
)
model = AutoModelForCausalLM.from_config(
    Qwen2Config(
        vocab_size=128,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=64,
        use_cache=False,
    )
)
trainer = Trainer(
    model=model,
    args=args,
    train_dataset=[sample(i) for i in range(33)],
    eval_dataset=[sample(i) for i in range(5)],
)
trainer.train()
if a.hang == "eval":  # the classic: only the main process evaluates
    if trainer.is_world_process_zero():
        print(trainer.evaluate())
elif a.hang == "save":  # the other classic, under ZeRO-3
    if trainer.is_world_process_zero():
        trainer.save_model()
elif not a.nosave:
    trainer.save_model()
