"""Clips to train a classifier on: of its phrase, and of other speech."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import transformers
from rapidfuzz import fuzz, process
from scipy.signal import resample_poly

from afterword.audio import Samples
from afterword.audio.conditions import samples_of
from afterword.audio.pauses import Stretch
from afterword.audio.windows import windows
from afterword.errors import InputError, warn
from afterword.formats.sources import Sources
from afterword.models.pretrained import load
from afterword.models.sound_features import ENCODER, RATE
from afterword.progress import Progress
from afterword.text.folding import fold_lines
from afterword.threads import in_order
from afterword.voice.hearing import speech_of, without_pauses
from afterword.voice.synthesis import spoken_form
from afterword.voice.wake.scenes import trimmed
from afterword.voice.wake.spotting import times_said

if TYPE_CHECKING:
    from afterword.models.piper import Voice

LONGEST_SECONDS = 2.5  # of the phrase
MOST_EXAMPLES, MOST_NEGATIVE_SECONDS = 2_000, 7_200

SAYINGS, OTHER_SAYINGS = 120, 240
_COMMON_TOKENS = 12_000  # byte-pair tokens come in order of frequency
_TOO_ALIKE = 75  # percent; such a word may sound the same as the phrase


def recorded(examples: Sources, progress: Progress) -> list[Samples]:
    if len(examples) > MOST_EXAMPLES:
        raise InputError(f"there are {len(examples):,} examples; the limit is {MOST_EXAMPLES:,}")

    def speech(stretches: Sequence[Stretch]) -> list[Samples]:
        return [trimmed(without_pauses(each, RATE, 4), RATE) for each in stretches]

    clips = []
    for utterance, parts, error in speech_of(examples, RATE, speech, "Reading the examples", progress, 10):
        if error:
            raise InputError(error)
        if not 0 < sum(map(len, parts)) <= LONGEST_SECONDS * RATE:
            cause = f"has over {LONGEST_SECONDS} s of speech" if parts else "has no speech"
            raise InputError(f"{cause}. An example is the phrase alone, said once", utterance.audio)
        clips.append(np.concatenate(parts))
    return clips


def other_speech(negatives: Sources, spellings: Sequence[str], progress: Progress) -> Iterator[Samples]:
    """Yield pieces with their pauses and noise. Rows whose text has the phrase are left out."""
    progress.begin_counting("Hearing the negatives", len(negatives), "recording")
    seconds = 0.0
    for utterance in negatives:
        said = times_said(spellings, utterance.text or "")
        try:
            for samples, _ in () if said else windows(samples_of(utterance, RATE), 20 * RATE, 0):
                yield samples
                if (seconds := seconds + len(samples) / RATE) >= MOST_NEGATIVE_SECONDS:
                    return
        except InputError as error:
            warn(f"Skipped {error}")
        progress.advance(1)


def synthetic(
    spellings: Sequence[str], voices: Sequence["Voice"], random: np.random.Generator, progress: Progress
) -> tuple[list[Samples], list[Samples]]:
    """Return sayings of the phrase, and of other words in the same voices, so that no voice gives it away."""
    texts = [*random.choice(spellings, SAYINGS), *_other_texts(spellings, random)]
    jobs = [
        (
            voices[i % len(voices)],
            f"{text}{random.choice([*'.?!,', ''])}",
            random.uniform(0.75, 1.2),
            random.uniform(0.8, 1.4),
        )
        for i, text in enumerate(texts)
    ]

    def say(job: tuple["Voice", str, float, float]) -> Samples:
        voice, text, speed, variety = job
        if not (parts := list(voice.say(spoken_form(text, voice.language), speed, variety))):
            raise InputError(f"cannot say {text!r}", voice.name)
        return trimmed(resample_poly(np.concatenate(parts), RATE, voice.rate), RATE)

    progress.begin_counting("Synthesizing examples", len(jobs), "clip")
    clips = []
    for clip in in_order(say, jobs):
        clips.append(clip)
        progress.advance(1)
        if len(clips) == 12 and np.median(list(map(len, clips))) > LONGEST_SECONDS * RATE:
            raise InputError(f"the phrase takes over {LONGEST_SECONDS} s to say. Use a shorter one")
    return clips[:SAYINGS], clips[SAYINGS:]


def _other_texts(spellings: Sequence[str], random: np.random.Generator) -> list[str]:
    """Common words, words that look like the phrase's, and parts of it beside other words."""
    tokens = load(transformers.AutoTokenizer, ENCODER).convert_ids_to_tokens(list(range(_COMMON_TOKENS)))
    folded = fold_lines(spellings)
    own = folded[0].split()
    words = [
        word
        for word in (token[1:] for token in tokens if re.fullmatch("Ġ[a-z]{3,}", token))
        if all(
            fuzz.ratio(word, part) < _TOO_ALIKE and (len(part) < 5 or part not in word)
            for line in folded
            for part in line.split()
        )
    ]
    near = [word for part in own for word, *_ in process.extract(part, words, scorer=fuzz.ratio, limit=30)]
    texts = [
        " ".join(random.choice(words, random.choice([1, 1, 2, 3]))) for _ in range(OTHER_SAYINGS * 2 // 3)
    ]
    while len(texts) < OTHER_SAYINGS:
        changed = list(own)
        changed[random.integers(len(own))] = random.choice(
            near if len(own) == 1 or random.random() < 0.5 else words
        )
        texts.append(" ".join(changed))
    return texts
