"""Changes to transformers' networks that save time and leave their results as they are."""

import functools
from collections.abc import Callable
from typing import Any

import torch


class _OncePerBatch(torch.nn.Module):
    def __init__(self, inner: torch.nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, same_rows: torch.Tensor) -> torch.Tensor:
        result: torch.Tensor = self.inner(same_rows[:1])
        return result.expand(len(same_rows), -1, -1)


def share_positions(network: Any) -> Any:
    """Parakeet projects the same table of positions for every clip of a batch."""
    if network.config.model_type.startswith("parakeet"):
        for layer in network.encoder.layers:
            layer.self_attn.relative_k_proj = _OncePerBatch(layer.self_attn.relative_k_proj)
    return network


def unshare_positions(network: Any) -> None:
    """Undo that, so that the weights have their usual names."""
    for module in list(network.modules()):
        if isinstance(shared := getattr(module, "relative_k_proj", None), _OncePerBatch):
            module.relative_k_proj = shared.inner


class _PackedLinear(torch.nn.Module):
    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), 64)
        self._bias = None if bias is None else bias.detach()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        result: torch.Tensor = torch.ops.mkldnn._linear_pointwise(
            x.to(self._weight.dtype), self._weight, self._bias, "none", [], ""
        )
        return result


def linear(weight: torch.Tensor, bias: torch.Tensor | None = None) -> Callable[[torch.Tensor], torch.Tensor]:
    """Return a linear layer for inference. On a CPU, torch lays the weights out anew on every call, which is
    most of the work for a beam's few rows. This does it once, with the operators that torch.compile uses.
    """
    if _can_pack(weight):
        return _PackedLinear(weight, bias)
    return functools.partial(torch.nn.functional.linear, weight=weight, bias=bias)


def pack_linears(module: torch.nn.Module) -> None:
    """Replace the linear layers inside a module by those of `linear`. They cannot be trained after that."""
    for parent in list(module.modules()):
        for name, child in list(parent.named_children()):
            if isinstance(child, torch.nn.Linear) and _can_pack(child.weight):
                setattr(parent, name, _PackedLinear(child.weight, child.bias))


def _can_pack(weight: torch.Tensor) -> bool:
    needed = ("_reorder_linear_weight", "_linear_pointwise", "_is_mkldnn_bf16_supported")
    if weight.device.type != "cpu" or not all(hasattr(torch.ops.mkldnn, name) for name in needed):
        return False
    if weight.dtype == torch.bfloat16:
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return weight.dtype == torch.float32 and torch.backends.cpu.get_cpu_capability().startswith("AVX")
