# A correct Trainer job: texts of differing lengths, dynamic padding, compute_metrics.
import torch
from transformers import AutoModelForCausalLM, Qwen2Config, Trainer, TrainingArguments


def collate(rows):
    ids = torch.nn.utils.rnn.pad_sequence([r["input_ids"] for r in rows], batch_first=True)
    return {
        "input_ids": ids,
        "attention_mask": (ids != 0).long(),
        "labels": ids.masked_fill(ids == 0, -100),
    }


data = [{"input_ids": torch.arange(1, 6 + i)} for i in range(8)]
args = TrainingArguments(
    "out/sft",
    per_device_train_batch_size=2,
    per_device_eval_batch_size=2,
    max_steps=2,
    bf16=True,
    eval_strategy="steps",
    eval_steps=2,
    save_strategy="no",
    report_to="none",
    disable_tqdm=True,
)
model = AutoModelForCausalLM.from_config(
    Qwen2Config(
        vocab_size=128,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        use_cache=False,
    )
)
Trainer(model, args, collate, data, data, compute_metrics=lambda p: {"n": len(p.label_ids)}).train()
