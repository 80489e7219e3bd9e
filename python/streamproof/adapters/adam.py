"""The compiled Adam of DeepSpeed and ColossalAI, done with operators that touch the same memory."""

import math
from collections.abc import Sequence
from typing import Any

from torch import Tensor


def update_one(
    decoupled: bool,
    step: int,
    lr: float,
    beta1: float,
    beta2: float,
    eps: float,
    weight_decay: float,
    bias_correction: bool,
    weight: Tensor,
    gradient: Tensor,
    mean: Tensor,
    variance: Tensor,
    loss_scale: float = -1,
) -> None:
    """After the first, its arguments are those of their CPU kernel."""
    gradient = gradient.to(mean.dtype)
    if loss_scale > 0:
        gradient = gradient / loss_scale
    if decoupled:
        weight.mul_(1 - lr * weight_decay)
    else:
        gradient = gradient.add(weight, alpha=weight_decay)
    mean.lerp_(gradient, 1 - beta1)
    variance.mul_(beta2).addcmul_(gradient, gradient, value=1 - beta2)
    if bias_correction:
        lr *= math.sqrt(1 - beta2**step) / (1 - beta1**step)
    weight.addcdiv_(mean, variance.sqrt().add_(eps), value=-lr)


def update_many(_chunk: int, _flag: Tensor, lists: Sequence[Sequence[Tensor]], *rest: Any) -> None:
    """Their `multi_tensor_adam`."""
    lr, beta1, beta2, eps, step, decoupled, bias_correction, weight_decay, *loss_scale = rest
    settings = (decoupled, step, lr, beta1, beta2, eps, weight_decay, bias_correction)
    for gradient, weight, mean, variance in zip(*lists, strict=True):
        update_one(*settings, weight, gradient, mean, variance, *loss_scale)
