"""Mono samples at a chosen rate, from any container that FFmpeg reads, a block at a time."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from afterword.audio import Samples
from afterword.errors import InputError, counted, warn

_PREROLL_SECONDS = 1.0  # codecs need a run-up after a seek
_SHORTEST_GAP_SECONDS, _LONGEST_GAP_SECONDS = 0.25, 3600  # less is jitter; more is a clock that jumped
_MOST_DAMAGED = 0.05  # of the packets


def read_blocks(
    path: Path, rate: int, start: float | None = None, end: float | None = None
) -> Iterator[Samples]:
    """Yield the first audio track from `start` to `end`. Channels are averaged."""
    first, last = round((start or 0) * rate), None if end is None else round(end * rate)
    found = False
    try:
        if not path.is_file():
            raise InputError("is not a file" if path.exists() else "does not exist", path)
        with _open(path) as container:
            if not container.streams.audio:
                raise InputError("has no audio track", path)
            for position, block in _resampled(container, path, rate, start or 0):
                if last is not None and position >= last:
                    break
                block = block[max(0, first - position) : None if last is None else last - position]
                if not np.isfinite(block).all():
                    raise InputError("holds samples that are not numbers", path)
                if len(block):
                    found = True
                    yield block
    except (av.FFmpegError, OSError) as error:
        cause = "is damaged" if found else "cannot be read as audio"
        raise InputError(f"{cause} ({error.strerror or error})", path) from None
    if not found:
        raise InputError(f"ends before the start time, {start} s" if start else "holds no audio", path)


def duration(path: Path, start: float | None, end: float | None) -> float:
    """Return the length in seconds that the file claims, or 0. It is good for a progress bar only."""
    try:
        if end is None and path.is_file():
            with _open(path) as container:
                end = (container.duration or 0) / av.time_base
    except (av.FFmpegError, OSError):
        return 0.0
    return max(0.0, (end or 0) - (start or 0))


def _open(path: Path) -> av.container.InputContainer:
    # Neither a name like "http:..." nor a playlist posing as audio may make FFmpeg fetch an address.
    return av.open(str(path.absolute()), "r", options={"protocol_whitelist": "file"})


def _resampled(
    container: av.container.InputContainer, path: Path, rate: int, start: float
) -> Iterator[tuple[int, Samples]]:
    """Yield blocks from `start` or a little before, each with the index of its first sample."""
    stream = container.streams.audio[0]
    origin = stream.start_time or 0
    seeking = start > _PREROLL_SECONDS and bool(stream.time_base)
    if seeking and stream.time_base:
        container.seek(origin + int((start - _PREROLL_SECONDS) / stream.time_base), stream=stream)
    position = 0
    for (*_, jumps), frames in itertools.groupby(_decoded(container, path), _Stretches()):
        first = next(frames)
        stamped = round(((first.pts or 0) - origin) * (stream.time_base or 0) * rate)
        if seeking:
            position, seeking = stamped, False
        elif jumps and position < stamped < position + _LONGEST_GAP_SECONDS * rate:
            warn(f"{path} has no audio from {position / rate:.1f} to {stamped / rate:.1f} s.")
            for at in range(position, stamped, rate):  # silence keeps later times right
                yield at, np.zeros(min(rate, stamped - at), np.float32)
            position = stamped
        # The layout is kept, since FFmpeg's own downmix knows only standard layouts.
        resampler = av.AudioResampler(format="flt", rate=rate, frame_size=rate)
        for frame in itertools.chain([first], frames, [None]):
            for resampled in resampler.resample(frame):
                samples = resampled.to_ndarray().reshape(resampled.samples, -1)
                yield position, _mono(samples.astype(np.float32, copy=False))
                position += len(samples)


class _Stretches:
    """Keys frames so that a group has one encoding and no gap. Joined and damaged files have several."""

    def __init__(self) -> None:
        self._jumps, self._expected = 0, math.inf

    def __call__(self, frame: av.AudioFrame) -> tuple[str, str, int, int]:
        if frame.time is not None:
            self._jumps += frame.time > self._expected + _SHORTEST_GAP_SECONDS
            self._expected = frame.time + frame.samples / frame.sample_rate
        return frame.format.name, frame.layout.name, frame.sample_rate, self._jumps


def _decoded(container: av.container.InputContainer, path: Path) -> Iterator[av.AudioFrame]:
    """Skip damaged packets, as a player does: a few milliseconds must not cost an hour's transcript."""
    packets = damaged = 0
    for packet in container.demux(container.streams.audio[0]):
        packets += 1
        try:
            yield from packet.decode()
            damaged += packet.is_corrupt
        except av.InvalidDataError:
            damaged += 1
    if damaged > max(1, _MOST_DAMAGED * packets):
        raise InputError(f"is damaged: {damaged:,} of its {packets:,} packets cannot be decoded", path)
    if damaged:
        warn(f"{path} is damaged or cut short, in {damaged:,} of its {counted(packets, 'packet')}.")


def _mono(samples: Samples) -> Samples:
    """Average [time, channels], unless they cancel, as a miswired microphone's do. Then take the loudest."""
    if samples.shape[1] == 1:
        return samples[:, 0]
    channels = np.ascontiguousarray(samples.T)
    mean: Samples = channels.mean(axis=0)
    power = channels.var(axis=1)
    return channels[power.argmax()] if mean.var() * len(channels) ** 2 < 0.1 * power.max() else mean
