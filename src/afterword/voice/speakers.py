"""Enrolling speakers, and telling who a recording is of."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from afterword.errors import InputError, some, warn, warn_if_failed
from afterword.formats.files import PathLike, check_output
from afterword.formats.sources import Audio, Sources, as_sources
from afterword.grouping import rows_by
from afterword.models import RESEMBLYZER
from afterword.models.speakers import SpeakerEncoder, Vectors, load_encoder
from afterword.progress import Progress
from afterword.records import Utterance
from afterword.voice.embedding import LEAST_SECONDS, embeddings
from afterword.voice.hearing import collected
from afterword.voice.matching import Matcher, usual_threshold
from afterword.voice.prints import UNKNOWN, VoicePrints

VERIFY_FALSE_ACCEPT, IDENTIFY_FALSE_ACCEPT = 0.01, 0.05

_MOST_PARTS = 20  # that are kept of one recording
_REMEDY = "If one is of someone else, remove the speaker and enroll again."


@dataclass(frozen=True)
class Verification:
    id: str
    speaker: str  # as claimed
    accepted: bool
    score: float | None  # None with too little speech
    threshold: float
    error: str | None = None


@dataclass(frozen=True)
class Identification:
    id: str
    speaker: str  # or "unknown"
    nearest: str | None = None  # like the rest, None with too little speech
    score: float | None = None
    threshold: float | None = None
    error: str | None = None
    expected: str | None = field(default=None, repr=False)  # by its manifest: a name, or "unknown"


def enroll(
    audio: Audio,
    output: PathLike | None = None,
    *,
    name: str | None = None,
    impostors: Audio = (),
    model: PathLike | SpeakerEncoder | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> VoicePrints:
    """Make voice prints, or add to those in `output`. Without a `name`, a manifest's speakers are used."""
    people, others = as_sources(audio), as_sources(impostors)
    names = [_name_of(each, name) for each in people]
    if name and len(stated := list(dict.fromkeys(each.speaker for each in people if each.speaker))) > 1:
        raise InputError(f"--name is for one speaker, and the rows are of {some(stated)}")
    if not (names or len(others)):
        raise InputError("there is no audio to enroll")
    old = VoicePrints.load(output) if output is not None and os.path.isfile(output) else None
    if output is not None:
        check_output(Path(output), [*people.files(), *others.files()])
    encoder = load_encoder(model or (old.model if old else RESEMBLYZER), device)
    prints = old or VoicePrints.empty(encoder)
    prints.check(encoder)
    spellings = {known.casefold(): known for known in prints.speakers}
    names = [spellings.setdefault(each.casefold(), each) for each in names]
    speakers = _by_name(encoder, people, names, prints, progress)
    # Without a speaker, each file counts as a person.
    labels = [each.speaker or os.path.realpath(each.audio or "") for each in others]
    strangers = _by_name(encoder, others, labels, None, progress)

    def added(now: VoicePrints | None) -> VoicePrints:
        (now or prints).check(encoder)
        return (now or prints).adding(speakers, strangers)

    return added(None) if output is None else VoicePrints.update(output, added)


def verify(
    audio: Audio,
    prints: VoicePrints | PathLike,
    *,
    name: str | None = None,
    false_accept: float = VERIFY_FALSE_ACCEPT,
    threshold: float | None = None,
    model: PathLike | SpeakerEncoder | None = None,
    device: str = "auto",
    on_result: Callable[[Verification], None] = warn_if_failed,
    progress: Progress | None = None,
) -> list[Verification]:
    """Judge whether each recording is of `name`, or its row's speaker, or the only one enrolled."""
    sources, known = as_sources(audio), as_prints(prints)
    matcher = Matcher(known, false_accept, threshold, searched=False)
    only = matcher.names[0] if len(matcher.names) == 1 else None
    claims = [_name_of(each, name or each.speaker or only) for each in sources]
    for claim in dict.fromkeys(claims):
        known.check_name(claim)

    def judged() -> Iterator[Verification]:
        heard = embeddings(encoder_of(known, model, device), sources, progress)
        places = rows_by(matcher.names)
        for (utterance, _, parts, error), claim in zip(heard, claims, strict=True):
            least = round(float(matcher.thresholds[places[claim][0]]), 4)
            score = None if parts is None else round(float(matcher.scores(parts)[places[claim][0]]), 4)
            yield Verification(utterance.id, claim, score is not None and score >= least, score, least, error)

    return collected(judged(), on_result)


def identify(
    audio: Audio,
    prints: VoicePrints | PathLike,
    *,
    false_accept: float = IDENTIFY_FALSE_ACCEPT,
    threshold: float | None = None,
    model: PathLike | SpeakerEncoder | None = None,
    device: str = "auto",
    on_result: Callable[[Identification], None] = warn_if_failed,
    progress: Progress | None = None,
) -> list[Identification]:
    """Name each recording's speaker. `false_accept` is the share of strangers that get anyone's name."""
    sources, known = as_sources(audio), as_prints(prints)
    matcher = Matcher(known, false_accept, threshold, searched=True)

    def named() -> Iterator[Identification]:
        for utterance, _, parts, error in embeddings(encoder_of(known, model, device), sources, progress):
            expected = utterance.speaker and (
                utterance.speaker if utterance.speaker in known.speakers else UNKNOWN
            )
            if parts is None:
                yield Identification(utterance.id, UNKNOWN, error=error, expected=expected)
                continue
            scores = matcher.scores(parts)
            best = int(scores.argmax())
            score, least = (round(float(each[best]), 4) for each in (scores, matcher.thresholds))
            nearest = matcher.names[best]
            yield Identification(
                utterance.id, nearest if score >= least else UNKNOWN, nearest, score, least, None, expected
            )

    return collected(named(), on_result)


def as_prints(prints: VoicePrints | PathLike) -> VoicePrints:
    return prints if isinstance(prints, VoicePrints) else VoicePrints.load(prints)


def encoder_of(prints: VoicePrints, model: PathLike | SpeakerEncoder | None, device: str) -> SpeakerEncoder:
    encoder = load_encoder(model or prints.model, device)
    prints.check(encoder)
    return encoder


def _name_of(utterance: Utterance, given: str | None) -> str:
    name = " ".join((given or utterance.speaker or "").split())
    if not name:
        cause = f"{utterance.id!r} has no speaker. Give --name, or a manifest with a speaker column"
        raise InputError(cause)
    if name.lower() == UNKNOWN:
        raise InputError(
            f"the speaker of {utterance.id!r} is {name!r}, which stands for nobody. Use another name"
        )
    return name


def _by_name(
    encoder: SpeakerEncoder,
    sources: Sources,
    names: Sequence[str],
    known: VoicePrints | None,
    progress: Progress | None,
) -> dict[str, Vectors]:
    """With `known` prints, warn of a clip that is unlike the rest of its speaker's."""
    clips, found = [], {}
    for utterance, _, parts, error in embeddings(encoder, sources, progress) if names else ():
        if parts is None:
            cause = error or f"{utterance.audio}: has under {LEAST_SECONDS} s of speech in {utterance.id!r}"
            raise InputError(f"{cause}. Nobody was enrolled")
        clips.append((utterance.id, parts[:: -(-len(parts) // _MOST_PARTS)]))
    for name, rows in rows_by(names).items():
        found[name] = np.concatenate([clips[i][1] for i in rows])
        if known and known.model == RESEMBLYZER:
            everything = np.concatenate([found[name], known.speakers.get(name, found[name][:0])])
            total, like_a_stranger = everything.sum(0), usual_threshold(0.5)
            for clip, parts in (clips[i] for i in rows):
                if (
                    parts.mean(0) @ (total - parts.sum(0))
                    < like_a_stranger * (len(everything) - len(parts)) - 1e-4
                ):
                    warn(f"{clip!r} is unlike the other clips of {name!r}. {_REMEDY}")
    return found
