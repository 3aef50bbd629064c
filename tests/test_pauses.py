"""Cutting audio at its pauses, with a detector that calls any sound speech."""

import numpy as np
import pytest

from afterword.audio.pauses import stretches

RATE, HOP = 1000, 32


def detect(samples, _):
    return (np.pad(samples, (0, -len(samples) % HOP)).reshape(-1, HOP).any(1)).astype(np.float32)


def audio_of(*seconds):
    """Pauses and speech in turn. Each sample of speech holds its own place, plus 1."""
    mask = np.concatenate([np.full(round(s * RATE), i % 2) for i, s in enumerate(seconds)])
    return (mask * np.arange(1, len(mask) + 1)).astype(np.float32)


def cut(audio, block=700):
    return list(stretches((audio[i : i + block] for i in range(0, len(audio), block)), RATE, detect))


@pytest.mark.parametrize("seed", range(20))
def test_all_speech_is_kept_once_and_cut_only_in_pauses(seed):
    rng = np.random.default_rng(seed)
    audio = audio_of(*(s for _ in range(25) for s in (rng.choice([0.2, 0.5, 3, 45]), rng.uniform(0.3, 12))))
    parts = cut(audio)
    kept = np.concatenate([part.samples for part in parts])
    assert np.array_equal(kept[kept > 0], audio[audio > 0])
    assert sum(part.covers for part in parts) == len(audio)
    assert [part.final for part in parts] == [False] * (len(parts) - 1) + [True]
    for part in parts:
        assert np.array_equal(part.samples, audio[part.start : part.start + len(part.samples)])
        assert len(part.samples) <= 30 * RATE
        assert part.final or not part.samples[-1:].any()
    assert [part.start for part in cut(audio, 50_000)] == [part.start for part in parts]


def test_a_short_clip_is_left_whole_and_long_silence_is_dropped():
    assert [len(part.samples) for part in cut(audio_of(1, 20, 1.5))] == [22_500]
    assert [len(part.samples) for part in cut(audio_of(70))] == [0, 0, 0]
    (part,) = cut(audio_of(10, 2, 10))
    assert 2 * RATE < len(part.samples) < 4 * RATE


def test_speech_without_a_pause_is_cut_all_the_same():
    parts = cut(audio_of(0, 100))
    assert sum(len(part.samples) for part in parts) == 100 * RATE and len(parts) == 4
