"""Formulas for the common operators that have no CPU kernel, or one that refuses CUDA's arguments.

Each gets a function that gives the result as zeros, and then the operator's arguments by name.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Zeros = Callable[[], Any]

aten = torch.ops.aten


def _for_each_query_head(tensor: Tensor, query: Tensor) -> Tensor:
    return tensor.float().repeat_interleave(query.shape[1] // tensor.shape[1], dim=1)


def _attention_weights(query: Tensor, key: Tensor, options: dict[str, Any]) -> tuple[Tensor, float]:
    scale = options["scale"] or 1 / math.sqrt(query.shape[-1])
    scores = query.float() @ _for_each_query_head(key, query).mT * scale
    if options.get("attn_bias") is not None:
        scores += options["attn_bias"]
    if options["is_causal"]:
        scores += scores.new_full(scores.shape[-2:], -math.inf).triu(1)
    return scores.softmax(-1).nan_to_num_(0), scale


def _attention(zeros: Zeros, query: Tensor, key: Tensor, value: Tensor, **options: Any) -> Any:
    """It drops nothing out."""
    result = zeros()
    result[0].copy_(_attention_weights(query, key, options)[0] @ _for_each_query_head(value, query))
    return result


def _attention_backward(
    zeros: Zeros, query: Tensor, key: Tensor, value: Tensor, **options: Any
) -> Any:
    grad = options["grad_out" if "grad_out" in options else "grad_out_"].float()
    weights, scale = _attention_weights(query, key, options)
    of_weights = grad @ _for_each_query_head(value, query).mT
    of_scores = weights * (of_weights - (of_weights * weights).sum(-1, keepdim=True))
    grads = (
        of_scores @ _for_each_query_head(key, query) * scale,
        of_scores.mT @ query.float() * scale,
        weights.mT @ grad,
        of_scores,
    )
    result = zeros()
    for target, full in zip(result, grads, strict=False):
        if target is not None and full is of_scores:
            target.copy_(full.sum_to_size(target.shape))
        elif target is not None:
            target.copy_(full.unflatten(1, (target.shape[1], -1)).sum(2))
    return result


def _softmax(op: Any) -> Callable[..., Tensor]:
    return lambda _, self, dim, half_to_float, out=None: _into(
        out, op(self.float() if half_to_float else self, dim, False)
    )


def _softmax_backward(op: Any) -> Callable[..., Tensor]:
    return lambda _, grad_output, output, dim, input_dtype, out=None, grad_input=None: _into(
        grad_input if out is None else out,
        op(grad_output, output, dim, output.dtype).to(input_dtype),
    )


def _into(out: Tensor | None, value: Tensor) -> Tensor:
    return value if out is None else out.resize_(value.shape).copy_(value)


def _wide(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def _other_dims(input: Tensor) -> list[int]:
    return [0, *range(2, input.dim())]


def _along_channels(vector: Tensor | None, input: Tensor, default: float) -> Tensor | float:
    return default if vector is None else vector.reshape(-1, *[1] * (input.dim() - 2))


def _batch_norm_stats(_: Zeros, input: Tensor, eps: float) -> Any:
    variance, mean = torch.var_mean(_wide(input), _other_dims(input), correction=0)
    return mean, (variance + eps).rsqrt()


def _batch_norm_gather(_: Zeros, mean: Tensor, invstd: Tensor, counts: Tensor, **given: Any) -> Any:
    total = counts.sum()
    share = (counts / total).unsqueeze(1)
    overall = (mean * share).sum(0)
    variance = ((invstd**-2 - given["eps"] + (mean - overall) ** 2) * share).sum(0)
    for name, value in (("running_mean", overall), ("running_var", variance * total / (total - 1))):
        if given[name] is not None:
            given[name].lerp_(value.to(given[name].dtype), given["momentum"])
    return overall, (variance + given["eps"]).rsqrt()


def _batch_norm_gather_evenly(zeros: Zeros, mean: Tensor, count: int, **given: Any) -> Any:
    return _batch_norm_gather(zeros, mean, counts=mean.new_full(mean.shape[:1], count), **given)


def _batch_norm_elements(
    _: Zeros, input: Tensor, mean: Tensor, invstd: Tensor, **given: Any
) -> Any:
    normal = (input - _along_channels(mean, input, 0)) * _along_channels(invstd, input, 1)
    weight, bias = (
        _along_channels(given["weight"], input, 1),
        _along_channels(given["bias"], input, 0),
    )
    return _into(given.get("out"), (normal * weight + bias).to(input.dtype))


def _batch_norm_reduce(
    _: Zeros, grad_out: Tensor, input: Tensor, mean: Tensor, **given: Any
) -> Any:
    total = _wide(grad_out).sum(_other_dims(input))
    weighted = (grad_out * (input - _along_channels(mean, input, 0))).sum(_other_dims(input))
    dtype = total.dtype if given["weight"] is None else given["weight"].dtype
    return total, weighted, (weighted * given["invstd"]).to(dtype), total.to(dtype, copy=True)


def _batch_norm_backward(
    _: Zeros, grad_out: Tensor, input: Tensor, count: Tensor, **given: Any
) -> Any:
    names = ("mean", "invstd", "weight", "sum_dy", "sum_dy_xmu")
    mean, invstd, weight, total, weighted = (_along_channels(given[n], input, 1) for n in names)
    correction = (total + (input - mean) * invstd**2 * weighted) / count.sum()
    return ((grad_out - correction) * invstd * weight).to(input.dtype)


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


def _lstm_cell(_: Zeros, input_gates: Tensor, hidden_gates: Tensor, cx: Tensor, **bias: Any) -> Any:
    gates = _biased(input_gates, bias["input_bias"]) + _biased(hidden_gates, bias["hidden_bias"])
    i, f, g, o = (
        part.tanh() if at == 2 else part.sigmoid() for at, part in enumerate(gates.chunk(4, 1))
    )
    cy = f * cx + i * g
    return o * cy.tanh(), cy, torch.cat([i, f, g, o], 1)


def _lstm_cell_backward(_: Zeros, cx: Tensor, cy: Tensor, workspace: Tensor, **given: Any) -> Any:
    i, f, g, o = workspace.chunk(4, 1)
    of_h, of_c = (
        torch.zeros_like(cx) if given[n] is None else given[n] for n in ("grad_hy", "grad_cy")
    )
    of_c = of_c + of_h * o * (1 - cy.tanh() ** 2)
    parts = [of_c * g * i * (1 - i), of_c * cx * f * (1 - f), of_c * i * (1 - g * g)]
    gates = torch.cat([*parts, of_h * cy.tanh() * o * (1 - o)], 1)
    return gates, of_c * f, gates.sum(0) if given["has_bias"] else None


def _gru_cell(_: Zeros, input_gates: Tensor, hidden_gates: Tensor, hx: Tensor, **bias: Any) -> Any:
    new = _biased(input_gates, bias["input_bias"]).chunk(3, 1)
    old = _biased(hidden_gates, bias["hidden_bias"]).chunk(3, 1)
    r, z = (new[0] + old[0]).sigmoid(), (new[1] + old[1]).sigmoid()
    n = (new[2] + r * old[2]).tanh()
    return n + z * (hx - n), torch.cat([r, z, n, hx, old[2]], 1)


def _gru_cell_backward(_: Zeros, grad_hy: Tensor, workspace: Tensor, has_bias: bool) -> Any:
    r, z, n, hx, old = workspace.chunk(5, 1)
    of_n = grad_hy * (1 - z) * (1 - n * n)
    shared = [of_n * old * r * (1 - r), grad_hy * (hx - n) * z * (1 - z)]
    gates = torch.cat([*shared, of_n], 1), torch.cat([*shared, of_n * r], 1)
    return *gates, grad_hy * z, *(part.sum(0) if has_bias else None for part in gates)


_KERNELS = ("flash", "efficient", "cudnn")
FORMULAS: dict[str, Callable[..., Any]] = {
    **{f"aten::_scaled_dot_product_{kind}_attention": _attention for kind in _KERNELS},
    **{
        f"aten::_scaled_dot_product_{kind}_attention_backward": _attention_backward
        for kind in _KERNELS
    },
    "aten::_softmax": _softmax(aten._softmax),
    "aten::_log_softmax": _softmax(aten._log_softmax),
    "aten::_softmax_backward_data": _softmax_backward(aten._softmax_backward_data),
    "aten::_log_softmax_backward_data": _softmax_backward(aten._log_softmax_backward_data),
    **{f"aten::_use_{name}_ctc_loss": lambda _, **_given: False for name in ("cudnn", "miopen")},
    "aten::batch_norm_gather_stats": _batch_norm_gather_evenly,
    "aten::batch_norm_stats": _batch_norm_stats,
    "aten::batch_norm_gather_stats_with_counts": _batch_norm_gather,
    "aten::batch_norm_elemt": _batch_norm_elements,
    "aten::batch_norm_backward_reduce": _batch_norm_reduce,
    "aten::batch_norm_backward_elemt": _batch_norm_backward,
    "aten::_thnn_fused_lstm_cell": _lstm_cell,
    "aten::_thnn_fused_lstm_cell_backward_impl": _lstm_cell_backward,
    "aten::_thnn_fused_gru_cell": _gru_cell,
    "aten::_thnn_fused_gru_cell_backward": _gru_cell_backward,
}
