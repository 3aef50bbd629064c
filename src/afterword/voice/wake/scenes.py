"""Making many different-sounding training clips from a few: other pitches, rooms, microphones and noise."""

from collections.abc import Sequence

import numpy as np
from scipy import fft, signal

from afterword.audio import Samples
from afterword.audio.conditions import room
from afterword.audio.pauses import POWER_SECONDS, powers

_LEVEL = 0.05
_FADED = 1e-3  # of the loudest 20 ms, in power


def trimmed(clip: Samples, rate: int) -> Samples:
    """Drop the quiet at both ends."""
    hop, power = round(POWER_SECONDS * rate), powers(clip, rate)
    loud = np.flatnonzero(
        power >= max(_FADED * power.max(), min(10 * np.percentile(power, 5), power.max() / 30))
    )
    return clip[loud[0] * hop : (loud[-1] + 1) * hop]


def scene(
    clip: Samples, length: int, rate: int, speech: Sequence[Samples], random: np.random.Generator
) -> tuple[Samples, int]:
    """Lay a clip somewhere in `length` samples. Also return where it ends."""

    def chatter(size: int) -> Samples:
        other = speech[int(random.integers(len(speech)))]
        first = random.integers(max(1, len(other) - size))
        return np.pad(other[first : first + size] / (other.std() + 1e-6), (0, size))[:size]

    def colour(decibels: float) -> Samples:
        knots = random.normal(0, decibels, 10)
        return np.asarray(10 ** (np.interp(np.sqrt(hertz), np.linspace(0, 90, 10), knots) / 20), np.float32)

    # Resampling moves pitch and formants together, as a longer or shorter throat does.
    clip = signal.resample_poly(clip, 20, random.integers(17, 25))[: length - rate // 2]
    end = int(random.integers(len(clip), length - rate // 3))
    sound, start = np.zeros(length, np.float32), end - len(clip)
    sound[start:end] = clip / (clip.std() + 1e-6)
    if random.random() < 0.25:
        sound[:start] = chatter(start)
    if random.random() < 0.25:
        sound[end + rate // 20 :] = chatter(length - end - rate // 20)
    if random.random() < 0.5:
        response = room(random.uniform(0.1, 0.7), rate, random)
        response[1:] *= random.uniform(0.2, 1)
        sound = signal.fftconvolve(sound, response / np.linalg.norm(response))[:length]
    hertz = fft.rfftfreq(length, 1 / rate).astype(np.float32)
    noise = fft.irfft(
        fft.rfft(random.standard_normal(length, np.float32)) * colour(6) / (hertz + 50) ** random.random()
    )
    sound = fft.irfft(fft.rfft(sound) * colour(4)) + noise / noise.std() * 10 ** -random.uniform(0.25, 2.25)
    if random.random() < 0.2:
        sound += chatter(length) * 10 ** -random.uniform(0.6, 1.25)
    if random.random() < 0.1:  # recordings begin and end in digital silence, and gates make it
        sound[: random.integers(start + 1)] = sound[random.integers(end + rate // 20, length) :] = 0
    return (sound * _LEVEL).astype(np.float32), end
