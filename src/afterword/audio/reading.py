"""Mono samples at a chosen rate, from any container that FFmpeg reads, a block at a time."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import av
import numpy as np
from numpy.typing import NDArray

from afterword.errors import InputError, counted, warn

Samples: TypeAlias = NDArray[np.float32]

_PREROLL_SECONDS = 1.0  # codecs need a run-up after a seek
_MOST_DAMAGED = 0.05  # of the packets


def read_blocks(
    path: Path, rate: int, start: float | None = None, end: float | None = None
) -> Iterator[Samples]:
    """Yield the first audio track from `start` to `end`. Channels are averaged."""
    if not path.is_file():
        raise InputError("does not exist" if not path.exists() else "is not a file", path)
    first, last = round((start or 0) * rate), None if end is None else round(end * rate)
    found = False
    try:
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
    position = None
    if start > _PREROLL_SECONDS and stream.time_base:
        container.seek(origin + int((start - _PREROLL_SECONDS) / stream.time_base), stream=stream)
    else:
        position = 0
    for _, frames in itertools.groupby(_decoded(container, path), _encoding):
        # The layout is kept, since FFmpeg's own downmix knows only standard layouts.
        resampler = av.AudioResampler(format="flt", rate=rate, frame_size=rate)
        for frame in itertools.chain(frames, [None]):
            if position is None and frame is not None:
                position = round(((frame.pts or 0) - origin) * (stream.time_base or 0) * rate)
            for resampled in resampler.resample(frame):
                block = _mono(
                    resampled.to_ndarray().reshape(resampled.samples, -1).astype(np.float32, copy=False)
                )
                yield position or 0, block
                position = (position or 0) + len(block)


def _decoded(container: av.container.InputContainer, path: Path) -> Iterator[av.AudioFrame]:
    """Skip damaged packets, as a player does: a few milliseconds must not cost an hour's transcript."""
    packets = damaged = 0
    for packet in container.demux(container.streams.audio[0]):
        packets += 1
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            damaged += 1
    if damaged > max(1, _MOST_DAMAGED * packets):
        raise InputError(f"is damaged: {damaged:,} of its {packets:,} packets cannot be decoded", path)
    if damaged:
        warn(f"{path} is damaged or cut short. Skipped {counted(damaged, 'packet')} of {packets:,}.")


def _mono(samples: Samples) -> Samples:
    """Average [time, channels], unless they cancel, as a miswired microphone's do. Then take the loudest."""
    if samples.shape[1] == 1:
        return samples[:, 0]
    channels = np.ascontiguousarray(samples.T)
    mean: Samples = channels.mean(axis=0)
    power = channels.var(axis=1)
    return channels[power.argmax()] if mean.var() * len(channels) ** 2 < 0.1 * power.max() else mean


def _encoding(frame: av.AudioFrame) -> tuple[str, str, int]:
    """What a resampler is set up for. It can change within a file made by joining others."""
    return frame.format.name, frame.layout.name, frame.sample_rate
