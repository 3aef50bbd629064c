"""A transducer's sum over all alignments. RNN-T and TDT differ only in their moves."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from afterword.compiled import hot, kernel


class Move(NamedTuple):
    frames: int
    labels: int  # 1 writes the next label, and 0 is a blank


def moves_of(durations: Sequence[int]) -> list[Move]:
    """RNN-T has no durations."""
    if not durations:
        return [Move(1, 0), Move(0, 1)]
    return [Move(frames, labels) for frames in durations for labels in (0, 1) if frames or labels]


def sum_over_paths(weights: torch.Tensor, moves: Sequence[Move]) -> torch.Tensor:
    """Sum [frames, labels + 1, moves] log-probabilities over all paths that end with a blank."""
    total: torch.Tensor = _Sum.apply(weights, np.array(moves, np.int64))  # type: ignore[no-untyped-call]
    return total


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, weights: torch.Tensor, moves: NDArray[np.int64]) -> torch.Tensor:
        shares = np.array(weights.detach().cpu().numpy(), np.float64, order="C")
        before, after = np.full((2, shares.shape[0] + 1, shares.shape[1]), -np.inf)
        total = _forward_backward(shares, moves, before, after)
        context.save_for_backward(torch.from_numpy(shares).to(weights))
        return weights.new_tensor(total)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return gradient * context.saved_tensors[0], None


@hot
def _lands(weights: NDArray[np.float64], frame: int, label: int, writes: int) -> bool:
    """Whether a move may end here. Only a blank leaves the last frame."""
    return bool(label < weights.shape[1] and frame + writes <= weights.shape[0])


@kernel("the transducer loss")
def _forward_backward(
    weights: NDArray[np.float64],
    moves: NDArray[np.int64],
    before: NDArray[np.float64],
    after: NDArray[np.float64],
) -> float:
    """Return the total, and replace each weight by the share of the total that passes through its move."""
    frames, places, kinds = weights.shape
    before[0, 0] = after[frames, places - 1] = 0.0
    for t in range(frames):
        for u in range(places):
            for k in range(kinds):
                frame, label = t + moves[k, 0], u + moves[k, 1]
                if _lands(weights, frame, label, moves[k, 1]):
                    before[frame, label] = np.logaddexp(before[frame, label], before[t, u] + weights[t, u, k])
    total: float = before[frames, places - 1]
    for t in range(frames - 1, -1, -1):
        for u in range(places - 1, -1, -1):
            for k in range(kinds):
                frame, label, share = t + moves[k, 0], u + moves[k, 1], 0.0
                if total > -np.inf and _lands(weights, frame, label, moves[k, 1]):
                    onward = weights[t, u, k] + after[frame, label]
                    after[t, u] = np.logaddexp(after[t, u], onward)
                    share = math.exp(before[t, u] + onward - total)
                weights[t, u, k] = share
    return total
