"""One vector for each utterance's voice."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from afterword.audio import Samples
from afterword.audio.pauses import Stretch
from afterword.errors import InputError, warn_if_failed
from afterword.formats.files import PathLike
from afterword.formats.sources import Audio, as_sources
from afterword.models import RESEMBLYZER
from afterword.models.speakers import SpeakerEncoder, Vectors, load_encoder, unit_length
from afterword.progress import Progress
from afterword.records import Utterance, Utterances
from afterword.voice.hearing import collected, speech_of, window_starts, without_pauses

LEAST_SECONDS = 0.5  # of speech

_PART_SECONDS = 8
_MARGIN_FRAMES = 3


class Embedding(NamedTuple):
    utterance: Utterance
    vector: Vectors | None  # of length 1; None with too little speech, or after an error
    parts: Vectors | None  # a vector for about every 8 s
    error: str | None = None


def embed_voices(
    audio: Audio, *, model: PathLike | SpeakerEncoder = RESEMBLYZER, device: str = "auto"
) -> list[Embedding]:
    """Return a vector for each of some audio files, folders and manifests' rows."""
    return collected(embeddings(load_encoder(model, device), as_sources(audio), None), warn_if_failed)


def embeddings(
    encoder: SpeakerEncoder, utterances: Utterances, progress: Progress | None
) -> Iterator[Embedding]:
    measure = functools.partial(_windows, encoder)
    for utterance, found, error in speech_of(
        utterances, encoder.rate, measure, "Hearing the voices", progress
    ):
        if (seconds := sum(length for _, length in found)) < LEAST_SECONDS:
            yield Embedding(utterance, None, None, error)
        else:
            windows = np.concatenate([vectors for vectors, _ in found])
            yield Embedding(utterance, unit_length(windows.mean(0)), in_parts(windows, seconds))


def in_parts(windows: Vectors, seconds: float) -> Vectors:
    """Means of more speech are more alike, whoever speaks. So thresholds hold for parts of one length."""
    count = int(np.clip(round(seconds / _PART_SECONDS), 1, len(windows)))
    return unit_length(np.array([part.mean(0) for part in np.array_split(windows, count)]))


def embed_in_groups(encoder: SpeakerEncoder, groups: Sequence[Sequence[Samples]]) -> list[Vectors]:
    """Run all the groups' clips together, and return each group's vectors."""
    clips = [clip for group in groups for clip in group]
    vectors = unit_length(encoder.embed(clips)) if clips else np.zeros((0, 0), np.float32)
    if not np.isfinite(vectors).all():
        raise InputError("gives vectors that hold NaN. Its weights may be damaged", encoder.name)
    return np.split(vectors, np.cumsum(list(map(len, groups)))[:-1])


def _windows(encoder: SpeakerEncoder, stretches: Sequence[Stretch]) -> list[tuple[Vectors, float]]:
    """Return each stretch's vectors, and its seconds of speech."""
    window = round(encoder.window_seconds * encoder.rate)
    speech = [without_pauses(stretch, encoder.rate, _MARGIN_FRAMES) for stretch in stretches]
    groups = [
        [each[i : i + window] for i in window_starts(len(each), window, window * 5 // 8)] for each in speech
    ]
    return list(
        zip(embed_in_groups(encoder, groups), (len(each) / encoder.rate for each in speech), strict=True)
    )
