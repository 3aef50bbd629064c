"""Everything that can be chosen about scoring, for the commands and for Python alike."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from afterword.errors import InputError
from afterword.formats.files import PathLike
from afterword.formats.rules import load_normalizer
from afterword.metrics.alignment import Rules
from afterword.text.normalizers import Normalizer, Tokenizer, as_texts, is_english

AnyNormalizer: TypeAlias = PathLike | Normalizer | None

MEETING_METRICS = ("cpwer", "tcpwer", "orcwer")
METRICS = ("wer", *MEETING_METRICS, "der")


@dataclass(frozen=True)
class ScoringOptions:
    normalizer: AnyNormalizer = None  # a name, or a .toml or .glm file; by default it follows the language
    unit: str | None = None  # mixed, except under the whisper normalizer, whose published figures count words
    keywords: Sequence[str] = ()  # for every utterance, beside its own
    speaker_pattern: str | None = None  # finds the speaker in an id: the first group, or the whole match
    language: str | None = None
    costs: str = "unit"
    merge_compounds: bool = False
    alternatives: bool = False  # read { a / b } and (uh) in references of any format
    optional_words: bool | None = None  # by default as sclite with its costs, which is off, and otherwise on
    fragments: bool = False
    entities: Mapping[str, Sequence[str]] = field(default_factory=dict)  # phrases by type
    by: Sequence[str] = ()
    ladder: bool = False
    metric: str | None = None  # wer, or der for RTTM files
    collar: float | None = None  # seconds on each side: by default 0 for der and 5 for tcpwer
    whole_recordings: bool = False  # even where both sides are cut alike
    uem: PathLike | None = None
    skip_overlap: bool = False
    gain: float | None = None  # the true gain to size a test set for; by default the measured one

    def __post_init__(self) -> None:
        entities = {} if self.entities is None else self.entities
        if not isinstance(entities, Mapping):
            raise InputError('entities maps a type to its phrases, such as {"drug": ["metformin"]}')
        object.__setattr__(self, "entities", {kind: as_texts(phrases) for kind, phrases in entities.items()})
        for name in ("keywords", "by"):  # one text is a list of one
            given = getattr(self, name)
            object.__setattr__(
                self, name, tuple(as_texts(given if isinstance(given, str) else list(given or ())))
            )
        if not isinstance(self.normalizer, str | os.PathLike | Normalizer | None):
            raise InputError("the normalizer is a name, or the path of a .toml or .glm file")
        if self.metric is not None and self.metric not in METRICS:
            raise InputError(f"there is no metric {self.metric!r}. Use one of: {', '.join(METRICS)}")
        if self.collar is not None and not 0 <= self.collar < math.inf:
            raise InputError(f"the collar must be 0 seconds or more, not {self.collar}")
        if self.gain is not None and not 1e-9 < self.gain < math.inf:
            raise InputError(f"the gain must be more than 0, not {self.gain}")
        if self.rules != Rules() and self.metric in MEETING_METRICS:
            raise InputError(f"{self.metric} is defined at unit cost, without compounds or fragments")

    def check_for_words(self) -> None:
        if self.skip_overlap or (self.collar is not None and self.metric != "tcpwer"):
            raise InputError("a collar is for der and tcpwer only, and skipping overlap is for der only")

    def check_plain_wer(self, job: str) -> None:
        if self.metric not in (None, "wer") or self.uem:
            raise InputError(f"{job} measures plain WER, over whole utterances")

    @property
    def rules(self) -> Rules:
        return Rules(self.costs, self.merge_compounds, self.fragments)

    @property
    def brackets_are_optional(self) -> bool:
        return self.costs != "sclite" if self.optional_words is None else self.optional_words

    def language_of(self, languages: Iterable[str | None]) -> str | None:
        """Choose among those that the references name. It is English only if they all are."""
        return self.language or min(sorted(filter(None, set(languages))), key=is_english, default=None)

    def tokenizer(self, languages: Iterable[str | None] = ()) -> Tokenizer:
        normalizer = self.normalizer
        if not isinstance(normalizer, Normalizer):
            normalizer = load_normalizer(normalizer, self.language_of(languages), self.brackets_are_optional)
        return Tokenizer(normalizer, self.unit or ("word" if normalizer.name == "whisper" else "mixed"))
