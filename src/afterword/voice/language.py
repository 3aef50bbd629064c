"""`language`: which language is spoken, by Whisper's posterior."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from afterword.audio.pauses import Stretch
from afterword.errors import InputError, needs_extra, warn_if_failed
from afterword.formats.files import PathLike
from afterword.formats.sources import Audio, as_sources
from afterword.models import DEFAULT_LANGUAGE_DETECTOR
from afterword.progress import Progress
from afterword.voice.hearing import collected, speech_of, without_pauses

if TYPE_CHECKING:
    from afterword.models.whisper import WhisperModel

MOST_SECONDS = 90  # of speech, from a recording's start

_MARGIN_FRAMES = 12
_RUNNERS_UP, _LEAST_SHOWN = 3, 0.01


@dataclass(frozen=True)
class Language:
    id: str
    language: str | None  # like the probability, None without speech
    probability: float | None
    alternatives: Mapping[str, float] = field(default_factory=dict)  # the runners-up
    error: str | None = None
    expected: str | None = field(default=None, repr=False)  # by its manifest


def detect_language(
    audio: Audio,
    *,
    candidates: str | Iterable[str] = (),
    model: PathLike = DEFAULT_LANGUAGE_DETECTOR,
    device: str = "auto",
    on_result: Callable[[Language], None] = warn_if_failed,
    progress: Progress | None = None,
) -> list[Language]:
    """With `candidates`, as codes or names, the probabilities are among those alone."""
    sources, name = as_sources(audio), os.fspath(model)
    with needs_extra("models"):
        from afterword.models.families import load_model
        from afterword.models.languages import Languages, code_of
        from afterword.models.whisper import WhisperModel

    whisper = load_model(name, device)
    if not isinstance(whisper, WhisperModel) or len(whisper.languages) < 2:
        raise InputError(
            f"cannot tell languages. Use a multilingual Whisper, such as {DEFAULT_LANGUAGE_DETECTOR}", name
        )
    given = [candidates] if isinstance(candidates, str) else candidates
    known = Languages(name, whisper.languages)
    codes = list(dict.fromkeys(filter(None, map(known.code, given)))) or list(whisper.languages)
    if len(codes) < 2:
        raise InputError("give two candidates or more, such as en,de")
    measure = functools.partial(_posteriors, whisper, [whisper.languages.index(code) for code in codes])

    def detected() -> Iterator[Language]:
        for utterance, parts, error in speech_of(
            sources, whisper.rate, measure, "Hearing", progress, MOST_SECONDS
        ):
            expected = utterance.language and code_of(utterance.language)
            if not parts:
                yield Language(utterance.id, None, None, {}, error, expected)
                continue
            shares = np.sum(parts, 0) / np.sum(parts)
            (best, share), *rest = (
                (codes[i], round(float(shares[i]), 4)) for i in np.argsort(-shares)[: 1 + _RUNNERS_UP]
            )
            yield Language(
                utterance.id, best, share, {code: p for code, p in rest if p >= _LEAST_SHOWN}, None, expected
            )

    return collected(detected(), on_result)


def _posteriors(
    model: "WhisperModel", allowed: list[int], stretches: Sequence[Stretch]
) -> list[NDArray[np.float64]]:
    """Weight each by its length. They are averaged, not multiplied, so languages can share a recording."""
    clips = [without_pauses(stretch, model.rate, _MARGIN_FRAMES) for stretch in stretches]
    logits = model.language_logits(clips)[:, allowed].astype(np.float64)
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return [row / row.sum() * len(clip) for row, clip in zip(odds, clips, strict=True)]
