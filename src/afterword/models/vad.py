"""Where there is speech, by Silero VAD."""

import functools
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from afterword.audio import Samples
from afterword.audio.pauses import runs

_RATE, _HOP = 16_000, 512
_SILENCE = 1e-4  # of full scale: three steps of 16-bit audio
_LEVEL = 0.3
_STANDS_OUT = 32  # in power: 15 dB, where babble and wind vary by 10
_BURST_FRAMES = range(6, 94)  # 0.2 to 3 s
_POSSIBLE = 0.25


def speech_probabilities(samples: Samples, rate: int) -> NDArray[np.float32]:
    """Return one for each 32 ms. Quiet audio is turned up first, as recognizers do."""
    if rate != _RATE:
        from scipy.signal import resample_poly

        samples = resample_poly(samples, _RATE, rate)
    if np.ptp(samples) < 2 * _SILENCE:
        return np.zeros(-(-len(samples) // _HOP), np.float32)
    samples = samples - samples.mean()
    loud = max(float(np.percentile(np.abs(samples[::8]), 99.5)), _SILENCE)
    samples = (samples * max(1.0, _LEVEL / loud)).clip(-1, 1)
    return _with_missed_voices(_detector().audio_forward(samples), samples)


def _with_missed_voices(probabilities: NDArray[np.float32], samples: Samples) -> NDArray[np.float32]:
    """The detector barely notices some voices, such as young children's. So a burst as long as a few words,
    which stands far out from the background and which it does not rule out, is speech too.
    """
    power = samples[: len(samples) // _HOP * _HOP].reshape(-1, _HOP).var(1)
    audible = power[power > 1e-10]
    for first, last in runs(power > _STANDS_OUT * (np.percentile(audible, 10) if len(audible) else 1)):
        burst = probabilities[first:last]
        if len(burst) in _BURST_FRAMES and burst.mean() < 0.5 and burst.max() > _POSSIBLE:
            burst[:] = 1
    return probabilities


@functools.cache
def _detector() -> Any:
    threads = torch.get_num_threads()
    import silero_vad

    torch.set_num_threads(threads)  # the import sets it to 1
    return silero_vad.load_silero_vad(sequence=True)
