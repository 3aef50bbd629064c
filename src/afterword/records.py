"""The frozen values that the layers pass to each other."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from afterword.lattices.lattice import Lattice

MAX_PROBABILITY = 1.001  # recognizers' rounded sums pass 1 by a little


WHITE_NOISE = "white"


class Turn(NamedTuple):
    start: float
    end: float
    speaker: Any = None


class Spot(NamedTuple):
    """Where a wake phrase may have been said."""

    start: float
    end: float
    score: float  # from 0 to 1


class Condition(NamedTuple):
    """Noise at some signal-to-noise ratio, or reverberation."""

    noise: str | None = None  # WHITE_NOISE, or a recording's path
    snr: float | None = None  # in dB
    reverb: float | str | None = None  # RT60 in seconds, or an impulse response's path

    @property
    def file(self) -> Path | None:
        name = self.reverb if self.noise in (None, WHITE_NOISE) else self.noise
        return Path(name) if isinstance(name, str) else None


class Degradation(NamedTuple):
    """A condition, laid over this much of a recording. Its parts sound the same, however they are cut."""

    condition: Condition
    start: float | None
    end: float | None


@dataclass(frozen=True, slots=True)
class Utterance:
    """One row of a manifest, or one audio file."""

    id: str
    audio: Path | None = None
    text: str | None = None
    speaker: str | None = None
    start: float | None = None
    end: float | None = None
    phrases: tuple[str, ...] = ()
    keywords: tuple[str, ...] | None = None
    columns: Mapping[str, Any] = field(default_factory=dict)  # the row as read, to pass on
    language: str | None = None
    degradation: Degradation | None = None


class Utterances(Protocol):
    """A list, or something that reads one again each time."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Utterance]: ...


class Chunk(NamedTuple):
    """What a model's encoder made of an utterance's next part. The last is `final`, and holds any `error`."""

    utterance: Utterance
    frames: "NDArray[Any] | None"  # [frames, width]; None after an error
    final: bool
    error: str | None = None
    # The rest is for stretches that are decoded one by one. One without speech has no frames.
    start: float = 0.0  # in the audio file
    seconds: float = 0.0
    speech: Sequence[float] = ()  # its probability, at even steps
    language: str | None = None  # as given, or as the model detected it

    def speech_seconds(self, least_probability: float) -> float:
        return self.seconds * sum(p > least_probability for p in self.speech) / max(1, len(self.speech))


class Phrase(NamedTuple):
    """An entry of a phrase list."""

    text: str
    weight: float = 1.0  # multiplies its bonus
    sounds_like: Sequence[str] = ()  # spellings that are favoured too, and written as `text`
    carriers: Sequence[str] = ()  # if there are any, the phrase counts only straight after one


class Word(NamedTuple):
    """A recognized word. Times are seconds from the start of the audio file. What is not known is NaN."""

    word: str
    start: float
    end: float
    confidence: float  # unless its hypothesis is `calibrated`, the probability of its least sure token


class Evidence(NamedTuple):
    """What a word's confidence can be estimated from. What is not known is None."""

    probability: float | None = None  # the confidence before any calibration
    entropy: float | None = None  # of the model's least decided step in the word
    posterior: float | None = None  # the share of the search's probability that has this word here
    rescored: float | None = None  # the same after a second pass
    lm: float | None = None  # its n-gram score after the words before it


class Correction(NamedTuple):
    """An edit that a corrector proposed."""

    position: int  # of the first word that it replaces, or of the word that it goes before
    old: str
    new: str
    support: str | None  # "n-best" or "audio". An edit with none was not made


class Span(NamedTuple):
    """A stretch of a transcript, usually one word, with what its file says about it."""

    text: str
    start: float | None = None
    end: float | None = None
    confidence: float | None = None
    entities: tuple[tuple[str, str], ...] = ()  # the id and type of each that it is part of
    evidence: Evidence = Evidence()


class Scores(NamedTuple):
    """A hypothesis's total, and its parts before weighting. Scores are natural logs."""

    total: float
    acoustic: float
    lm: float
    words: int
    bias: float
    unknown_words: int
    unknown_characters: int
    ilm: float = 0.0  # the model's own prior; like the next two, 0 unless it was used
    source_lm: float = 0.0
    neural_lm: float = 0.0
    shortfall: float = 0.0  # words fewer than slow speech would have; 0 for CTC
    second_pass: float = 0.0  # another recognizer's log-probability of the text
    first_lm: float = 0.0  # after rescoring, the first pass's `lm`


class Hypothesis(NamedTuple):
    """A transcript found by a search."""

    text: str
    words: tuple[Word, ...]
    scores: Scores
    alternatives: tuple["Hypothesis", ...] = ()  # the runners-up, best first
    evidence: tuple[Evidence, ...] = ()  # for each word, if any was gathered
    calibrated: bool = False  # the words' confidences are
    corrections: tuple[Correction, ...] = ()

    @property
    def nbest(self) -> tuple["Hypothesis", ...]:
        """This hypothesis, then its alternatives."""
        return (self._replace(alternatives=()), *self.alternatives)


class Partial(NamedTuple):
    """An unfinished utterance's best text so far. It begins with `stable`, which no later audio changes."""

    text: str
    stable: str
    words: tuple[Word, ...]
    stable_words: int  # how many of `words` are in `stable`


class Update(NamedTuple):
    """The text of the stretch that is being spoken. It replaces the one before, unless that was `final`."""

    text: str
    final: bool
    start: float
    end: float
    hypothesis: Hypothesis | None = None  # if it is final


@dataclass(frozen=True, slots=True)
class Transcript:
    """What became of one utterance: a hypothesis, or the reason why there is none."""

    utterance: Utterance
    hypothesis: Hypothesis | None
    error: str | None = None
    lattice: "Lattice | None" = None  # if one was asked for

    @property
    def id(self) -> str:
        return self.utterance.id

    @property
    def text(self) -> str:
        return self.hypothesis.text if self.hypothesis else ""

    @property
    def words(self) -> tuple[Word, ...]:
        return self.hypothesis.words if self.hypothesis else ()

    @property
    def nbest(self) -> tuple[Hypothesis, ...]:
        return self.hypothesis.nbest if self.hypothesis else ()
