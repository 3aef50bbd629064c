"""Where there is speech, by Silero VAD."""

import functools
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from afterword.audio import Samples

_RATE = 16_000
_SILENCE = 1e-4  # of full scale: three steps of 16-bit audio
_LEVEL = 0.3


def speech_probabilities(samples: Samples, rate: int) -> NDArray[np.float32]:
    """Return one for each 32 ms. Quiet audio is turned up first, as recognizers do."""
    if rate != _RATE:
        from scipy.signal import resample_poly

        samples = resample_poly(samples, _RATE, rate)
    if np.ptp(samples) < 2 * _SILENCE:
        return np.zeros(-(-len(samples) // 512), np.float32)
    samples = samples - samples.mean()
    loud = max(float(np.percentile(np.abs(samples[::8]), 99.5)), _SILENCE)
    probabilities: NDArray[np.float32] = _detector().audio_forward(
        (samples * max(1.0, _LEVEL / loud)).clip(-1, 1)
    )
    return probabilities


@functools.cache
def _detector() -> Any:
    threads = torch.get_num_threads()
    import silero_vad

    torch.set_num_threads(threads)  # the import sets it to 1
    return silero_vad.load_silero_vad(sequence=True)
