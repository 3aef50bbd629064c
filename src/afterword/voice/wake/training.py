"""Training a wake-word classifier."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from afterword.audio.condition_names import as_items
from afterword.errors import InputError, needs_extra
from afterword.formats.files import PathLike, check_output
from afterword.formats.sources import Audio, as_sources
from afterword.progress import Progress
from afterword.text.normalizers import as_texts
from afterword.voice.wake.spotting import SUFFIX, check_phrase

if TYPE_CHECKING:
    from afterword.voice.wake.classifier import WakeClassifier

USUAL_VOICES = ("en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high")
FEWEST_EXAMPLES, FEWEST_NEGATIVE_MINUTES = 5, 5


def train_wake_word(
    phrase: str,
    output: PathLike | None = None,
    *,
    negatives: Audio,
    examples: Audio = (),
    voices: str | Iterable[str] = (),
    sounds_like: Sequence[str] = (),
    progress: Progress | None = None,
) -> "WakeClassifier":
    """Learn a phrase from recorded `examples`, or from `voices`, or both. `negatives` are other speech."""
    check_phrase(phrase)
    given, others, progress = as_sources(examples), as_sources(negatives), progress or Progress()
    voices = as_items(voices or ()) or (() if len(given) else USUAL_VOICES)
    if not voices and len(given) < FEWEST_EXAMPLES:
        raise InputError(f"give at least {FEWEST_EXAMPLES} examples, or add a --voice")
    if output is not None:
        if not os.fspath(output).lower().endswith(SUFFIX):
            raise InputError(f"is to be a classifier. End the name in {SUFFIX}", output)
        check_output(Path(output), [*given.files(), *others.files()])
    with needs_extra("models"):
        from afterword.voice.wake import examples as making
        from afterword.voice.wake.fitting import Lessons

    spellings, loaded = [phrase, *as_texts(sounds_like)], []
    if voices:
        from afterword.models.piper import Voice

        loaded = [Voice(name, 1) for name in voices]
    random, clips = np.random.default_rng(0), making.recorded(given, progress) if len(given) else []
    lessons = Lessons(making.other_speech(others, spellings, progress), random)
    if lessons.negative_seconds < 60 * FEWEST_NEGATIVE_MINUTES:
        cause = f"the negatives have {lessons.negative_seconds / 60:.1f} minutes of audio without the phrase"
        raise InputError(f"{cause}. Give at least {FEWEST_NEGATIVE_MINUTES}, and best an hour")
    spoken, unlike = making.synthetic(spellings, loaded, random, progress) if voices else ([], [])
    classifier = lessons.fit(phrase, [each for each in (clips, spoken) if each], unlike, progress)
    if output is not None:
        classifier.save(output)
    return classifier
