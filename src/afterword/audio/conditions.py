"""An utterance's samples, with any noise or reverberation laid over them.

What is added follows from the utterance's id alone, so every model hears the same audio at every SNR.
"""

import functools
import math
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from afterword.audio import Samples
from afterword.audio.reading import read_blocks
from afterword.errors import InputError, holding_warnings
from afterword.formats.stamps import stamp
from afterword.records import Condition, Degradation, Utterance

NOISE_SECONDS, RESPONSE_SECONDS = 1800, 10  # of a file, the most that is used

_WHITE_SECONDS = 120
_BALANCED_RT60 = 0.5  # here the reverberation is as strong as the direct sound, as a metre away in an office
_BEFORE_PEAK_SECONDS = 0.0025
_USUAL_RATE = 16_000


def samples_of(utterance: Utterance, rate: int) -> Iterator[Samples]:
    if utterance.audio is None:
        raise InputError(f"the utterance {utterance.id!r} has no audio")
    if utterance.degradation is None:
        return read_blocks(utterance.audio, rate, utterance.start, utterance.end)
    random = np.random.default_rng(zlib.crc32(utterance.id.encode(errors="backslashreplace")))
    degrade = _with_noise if utterance.degradation.condition.noise else _reverberant
    return degrade(utterance, utterance.audio, utterance.degradation, rate, random)


def check_condition(condition: Condition) -> None:
    """Refuse a recording that cannot be used, before any work is done."""
    if condition.file:
        _recorded(condition, _USUAL_RATE)


def _with_noise(
    utterance: Utterance, audio: Path, whole: Degradation, rate: int, random: np.random.Generator
) -> Iterator[Samples]:
    noise = _recorded(whole.condition, rate) if whole.condition.file else _white(rate)
    first = int(random.integers(len(noise)))
    power, length = _power_of(audio, stamp(audio), rate, whole.start, whole.end)
    loops, rest = divmod(length, len(noise))
    last = _looped(noise, first, rest)
    added = (
        (loops and loops * len(noise) * noise.var()) + (rest and rest * last.var())
    ) / length or noise.var()
    gain = np.float32(math.sqrt(power / added / 10 ** ((whole.condition.snr or 0) / 10)))
    first += round((utterance.start or 0) * rate) - round((whole.start or 0) * rate)
    for block in read_blocks(audio, rate, utterance.start, utterance.end):
        yield block + gain * _looped(noise, first, len(block))
        first += len(block)


def _looped(noise: Samples, first: int, length: int) -> Samples:
    return noise[np.arange(first, first + length) % len(noise)]


@functools.lru_cache(256)  # a second pass asks again for each stretch
def _power_of(audio: Path, _: object, rate: int, start: float | None, end: float | None) -> tuple[float, int]:
    """Return the variance, and the number of samples."""
    sums = np.zeros(3)
    with holding_warnings():  # they come again when it is read to be heard
        for block in read_blocks(audio, rate, start, end):
            sums += len(block), block.sum(dtype=np.float64), np.square(block, dtype=np.float64).sum()
    return max(0.0, sums[2] / sums[0] - (sums[1] / sums[0]) ** 2), int(sums[0])


def _reverberant(
    utterance: Utterance, audio: Path, whole: Degradation, rate: int, random: np.random.Generator
) -> Iterator[Samples]:
    reverb = whole.condition.reverb
    if isinstance(reverb, float | int):
        response = room(reverb, rate, random)
    else:
        response = _recorded(whole.condition, rate)
        response = response[max(0, int(np.abs(response).argmax()) - round(_BEFORE_PEAK_SECONDS * rate)) :]
    response = response / np.linalg.norm(response)
    start = max(whole.start or 0, (utterance.start or 0) - len(response) / rate)  # earlier sound still rings
    early = round((utterance.start or 0) * rate) - round(start * rate)
    for block in _convolved(read_blocks(audio, rate, start, utterance.end), response):
        if early < len(block):
            yield block[max(0, early) :]
        early -= len(block)


def room(rt60: float, rate: int, random: np.random.Generator) -> Samples:
    """The direct sound, then noise that falls by 60 dB in `rt60` seconds."""
    length = max(2, round(rt60 * rate))
    tail = random.normal(size=length) * 10 ** (-3 * np.arange(length) / length)
    return np.append(1, tail * math.sqrt(rt60 / _BALANCED_RT60 / (tail @ tail))).astype(np.float32)


def _convolved(blocks: Iterable[Samples], response: Samples) -> Iterator[Samples]:
    from scipy.signal import fftconvolve

    ringing = np.zeros(len(response) - 1, np.float32)
    for block in blocks:
        wet = fftconvolve(block, response).astype(np.float32, copy=False)
        wet[: len(ringing)] += ringing
        ringing = wet[len(block) :]
        yield wet[: len(block)]


@functools.lru_cache(2)
def _white(rate: int) -> Samples:
    return np.random.default_rng(0).standard_normal(_WHITE_SECONDS * rate, np.float32)


def _recorded(condition: Condition, rate: int) -> Samples:
    assert condition.file
    seconds = NOISE_SECONDS if condition.noise else RESPONSE_SECONDS
    return _read(condition.file, stamp(condition.file), rate, seconds)


@functools.lru_cache(2)
def _read(path: Path, _: object, rate: int, seconds: int) -> Samples:
    samples = np.concatenate(list(read_blocks(path, rate, None, seconds)))
    if not np.ptp(samples):
        raise InputError("is silent, so it cannot serve as noise or as an impulse response", path)
    return samples
