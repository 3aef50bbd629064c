"""Mono samples at a chosen rate, from any container that FFmpeg reads, a block at a time."""

import contextlib
import itertools
import math
import os
import threading
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from afterword.audio import Samples
from afterword.errors import InputError, counted, warn
from afterword.formats.stamps import stamp

MIN_RATE, MAX_RATE = 1_000, 768_000

_PREROLL_SECONDS = 1.0  # codecs need a run-up after a seek
_SHORTEST_GAP_SECONDS, _LONGEST_GAP_SECONDS = 0.25, 3600  # less is jitter; more is a clock that jumped
_MOST_DAMAGED = 0.05  # of the packets
_LEAST_PRESENT = 0.98  # of the bytes that an MP3's header promises
# In these a first seek reads all that comes before its place. WebM from a browser has no index.
_UNINDEXED = ("mp3", "aac", "ac3", "eac3", "amr", "matroska,webm")
_FAR_SECONDS, _MOST_KEPT = 60, 16

_kept: list[tuple[object, av.container.InputContainer]] = []  # open and idle, the longest idle first
_keeping = threading.Lock()


def read_blocks(
    path: Path, rate: int, start: float | None = None, end: float | None = None
) -> Iterator[Samples]:
    """Yield the first audio track from `start` to `end`. Channels are averaged."""
    first, last = round((start or 0) * rate), None if end is None else round(end * rate)
    found = False
    try:
        if not path.is_file():
            raise InputError("is not a file" if path.exists() else "does not exist", path)
        if not path.stat().st_size:
            raise InputError("is empty", path)
        with _open(path) as container, contextlib.ExitStack() as lent:
            if not container.streams.audio:
                raise InputError("has no audio track", path)
            is_slow = (start or 0) > _FAR_SECONDS and container.format.name in _UNINDEXED
            source = lent.enter_context(_kept_open(path)) if is_slow else container
            for position, block in _resampled(source, container.streams.audio[0], path, rate, start or 0):
                if last is not None and position >= last:
                    break
                block = block[max(0, first - position) : None if last is None else last - position]
                if not np.isfinite(block).all():
                    raise InputError("holds samples that are not numbers", path)
                if len(block):
                    found = True
                    yield block
    except (av.FFmpegError, OSError) as error:
        cause = f"{'is damaged' if found else 'cannot be read as audio'} ({error.strerror or error})"
        if not found and isinstance(error, av.InvalidDataError | av.EOFError):
            cause += ". It is cut short, or is another kind of file"
        raise InputError(cause, path) from None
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


@contextlib.contextmanager
def _kept_open(path: Path) -> Iterator[av.container.InputContainer]:
    """Lend the file with the places that earlier segments' seeks have noted."""
    key = os.getpid(), path.absolute(), stamp(path)
    with _keeping:
        place = next((i for i, (own, _) in enumerate(_kept) if own == key), None)
        container = None if place is None else _kept.pop(place)[1]
    with contextlib.ExitStack() as on_failure:
        yield (container := on_failure.enter_context(container or _open(path)))
        on_failure.pop_all()
    with _keeping:
        _kept.append((key, container))
        if len(_kept) > _MOST_KEPT:
            _kept.pop(0)[1].close()


def _resampled(
    container: av.container.InputContainer, stream: av.AudioStream, path: Path, rate: int, start: float
) -> Iterator[tuple[int, Samples]]:
    """Yield blocks from `start` or a little before, each with the index of its first sample.

    `stream` is freshly opened, since what a decoder gives depends on all that it has decoded.
    """
    origin = stream.start_time or 0
    target = None
    if start > _PREROLL_SECONDS and stream.time_base:
        target = min(origin + int((start - _PREROLL_SECONDS) / stream.time_base), 1 << 62)
        container.seek(target, stream=container.streams.audio[0])
    position, seeking = 0, target is not None
    for (*_, jumps), frames in itertools.groupby(_decoded(container, stream, path, target), _Stretches(path)):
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

    def __init__(self, path: Path) -> None:
        self._path, self._jumps, self._expected = path, 0, math.inf

    def __call__(self, frame: av.AudioFrame) -> tuple[str, str, int, int]:
        if not MIN_RATE <= frame.sample_rate <= MAX_RATE:
            cause = f"has a sample rate of {frame.sample_rate:,} Hz, outside {MIN_RATE:,} to {MAX_RATE:,}"
            raise InputError(cause, self._path)
        if frame.time is not None:
            self._jumps += frame.time > self._expected + _SHORTEST_GAP_SECONDS
            self._expected = frame.time + frame.samples / frame.sample_rate
        return frame.format.name, frame.layout.name, frame.sample_rate, self._jumps


def _decoded(
    container: av.container.InputContainer, stream: av.AudioStream, path: Path, target: int | None
) -> Iterator[av.AudioFrame]:
    """Skip damaged packets, as a player does: a few milliseconds must not cost an hour's transcript."""
    packets = damaged = 0
    is_cut = _is_cut_mp3(container)  # before decoding, which changes the bit rate

    def is_early(packet: av.Packet[av.AudioStream]) -> bool:
        """Where a seek lands depends on earlier ones, and the samples must not."""
        if target is None or packet.pts is None or not packet.duration:
            return False
        return packet.pts + packet.duration <= target

    for packet in itertools.dropwhile(is_early, container.demux(container.streams.audio[0])):
        packets += 1
        try:
            yield from stream.decode(packet)
            damaged += packet.is_corrupt
        except av.InvalidDataError:
            damaged += 1
    if damaged > max(1, _MOST_DAMAGED * packets):
        raise InputError(f"is damaged: {damaged:,} of its {packets:,} packets cannot be decoded", path)
    if damaged:
        warn(f"{path} is damaged or cut short, in {damaged:,} of its {counted(packets, 'packet')}.")
    elif is_cut:
        warn(f"{path} is cut short: its header promises {duration(path, None, None):.1f} s.")


def _is_cut_mp3(container: av.container.InputContainer) -> bool:
    if container.format.name != "mp3":
        return False
    bit_rate = container.streams.audio[0].codec_context.bit_rate or 0
    return (container.size or 0) < _LEAST_PRESENT * bit_rate / 8 * (container.duration or 0) / av.time_base


def _mono(samples: Samples) -> Samples:
    """Average [time, channels], unless they cancel, as a miswired microphone's do. Then take the loudest."""
    if samples.shape[1] == 1:
        return samples[:, 0]
    channels = np.ascontiguousarray(samples.T)
    mean: Samples = channels.mean(axis=0)
    power = channels.var(axis=1)
    return channels[power.argmax()] if mean.var() * len(channels) ** 2 < 0.1 * power.max() else mean
