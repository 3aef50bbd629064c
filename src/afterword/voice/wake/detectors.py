"""What the two kinds of detector have in common."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

from afterword.audio import Samples
from afterword.records import Spot, Utterance


class Searched(NamedTuple):
    utterance: Utterance
    spots: list[Spot]  # in seconds from the utterance's start
    seconds: float
    error: str | None


class Listening(Protocol):
    """One stream. It may find a saying more than once."""

    def feed(self, samples: Samples) -> list[Spot]: ...

    def finish(self) -> list[Spot]: ...


class Detector(Protocol):
    phrase: str
    rate: int
    threshold: float  # the default
    floor: float  # lower scores tell nothing

    def listen(self, least: float) -> Listening: ...

    def search(
        self, utterances: Iterable[Utterance], least: float, on_audio: Callable[[float], None]
    ) -> Iterator[Searched]: ...
