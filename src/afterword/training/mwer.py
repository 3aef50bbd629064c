"""The minimum word error rate loss (Prabhavalkar et al. 2018)."""

import torch

from afterword.errors import InputError

_REDUCTIONS = ("mean", "sum", "none")


def mwer_loss(
    log_probs: torch.Tensor,
    errors: torch.Tensor,
    mask: torch.Tensor | None = None,
    *,
    reduction: str = "mean",
) -> torch.Tensor:
    """Return the expected errors over each n-best list, less the plain mean of the list's errors.

    All three are [..., n]. `log_probs` score whole hypotheses, and are renormalized over each list.
    Padding is where `mask` is false or the score is -inf. "mean" is over the lists that are not empty.
    """
    if reduction not in _REDUCTIONS:
        raise InputError(f"there is no reduction {reduction!r}. Use one of: {', '.join(_REDUCTIONS)}")
    if not (isinstance(log_probs, torch.Tensor) and log_probs.ndim):
        raise InputError("log_probs must be a tensor of shape [..., n]")
    scores = log_probs.to(torch.promote_types(log_probs.dtype, torch.float32))
    errors = _like(scores, errors, "errors").to(scores.dtype)
    real = scores != -torch.inf
    if mask is not None:
        real &= _like(scores, mask, "mask").bool()
    sizes, errors = real.sum(-1, keepdim=True), errors.where(real, 0)
    centred = (errors - errors.sum(-1, keepdim=True) / sizes.clamp(min=1)).where(real, 0)
    # The softmax of an empty list would be NaN, and so would its gradient.
    shares = scores.where(real, -torch.inf).where(sizes > 0, 0).softmax(-1)
    losses = (shares * centred).sum(-1)
    if reduction == "none":
        return losses
    return losses.sum() / ((sizes > 0).sum().clamp(min=1) if reduction == "mean" else 1)


def _like(scores: torch.Tensor, values: torch.Tensor, name: str) -> torch.Tensor:
    values = torch.as_tensor(values, device=scores.device)
    if values.shape != scores.shape:
        raise InputError(f"{name} has the shape {list(values.shape)}, and log_probs has {list(scores.shape)}")
    return values
