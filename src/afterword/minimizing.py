"""Fitting a few parameters to a smooth loss."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Point: TypeAlias = NDArray[np.float64]


def minimize(
    loss: Callable[[Point], tuple[float, Point]],
    start: Point,
    bounds: Sequence[tuple[float | None, float | None]] | None = None,
    most_steps: int = 15_000,
) -> Point:
    """`loss` returns its value and its gradient."""
    import scipy.optimize

    # NumPy and SciPy each bring a pool of threads. On small products they only wait for each other.
    with _pools().limit(limits=1, user_api="blas"):
        found: Point = scipy.optimize.minimize(
            loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": most_steps}
        ).x
    return found


@functools.cache
def _pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
