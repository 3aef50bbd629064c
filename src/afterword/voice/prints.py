"""Voice prints, and the file that stores them."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from afterword.errors import InputError, needs_extra, some
from afterword.formats.files import PathLike, check_parent
from afterword.formats.stored import packed, save_json, stored_json, unpacked
from afterword.models.speakers import SpeakerEncoder, Vectors, unit_length

FORMAT_VERSION = 1
UNKNOWN = "unknown"

_SAME_CLIP = 0.999
_SAME_ENCODER = 0.98  # bfloat16 and float32 agree more closely than this


@dataclass(frozen=True)
class VoicePrints:
    """Each speaker has a vector for each clip. Impostors are people who only help to set thresholds."""

    model: str
    probe: Vectors = field(repr=False)  # what the model makes of a fixed sound, to tell if it has changed
    speakers: Mapping[str, Vectors] = field(default_factory=dict, repr=False)
    impostors: Mapping[str, Vectors] = field(default_factory=dict, repr=False)

    @classmethod
    def empty(cls, encoder: SpeakerEncoder) -> Self:
        time = np.arange(encoder.rate) / encoder.rate
        buzz = ((100 * time + 40 * time**2) % 1 - 0.5) * np.sin(3 * np.pi * time) ** 2
        return cls(encoder.name, unit_length(encoder.embed([buzz.astype(np.float32) / 4])[0]))

    def check(self, encoder: SpeakerEncoder) -> None:
        probe = self.empty(encoder).probe
        if probe.shape != self.probe.shape or not probe @ self.probe >= _SAME_ENCODER:
            cause = f"is not the model that made these voice prints, which was called {self.model}"
            raise InputError(f"{cause}. Use that one, or enroll into a new file", encoder.name)

    def check_name(self, name: str) -> None:
        if name not in self.speakers:
            raise InputError(f"nobody called {name!r} is enrolled. There are {some(list(self.speakers), 10)}")

    def adding(self, speakers: Mapping[str, Vectors], impostors: Mapping[str, Vectors]) -> Self:
        """A clip that is there already is not added again."""
        everyone = _merged(self.speakers, speakers)
        own = set(map(_concealed, everyone))
        others = _merged(self.impostors, {_concealed(name): each for name, each in impostors.items()})
        return replace(self, speakers=everyone, impostors={k: v for k, v in others.items() if k not in own})

    def without(self, *names: str) -> Self:
        gone = {*names, *map(_concealed, names)}
        for name in names:
            if _concealed(name) not in self.impostors:
                self.check_name(name)
        speakers, impostors = (
            {k: v for k, v in each.items() if k not in gone} for each in (self.speakers, self.impostors)
        )
        return replace(self, speakers=speakers, impostors=impostors)

    @classmethod
    def update(cls, path: PathLike, change: Callable[[Self | None], Self]) -> Self:
        """Change a file's prints, or make one, under a lock, so that two enrollments at once both count."""
        with needs_extra("speakers"):
            from filelock import FileLock

        target = Path(path).resolve()
        check_parent(target)
        with FileLock(target.with_name(f".{target.name[:200]}.lock")):
            prints = change(cls.load(path) if target.exists() else None)
            prints.save(path)
        return prints

    def save(self, path: PathLike) -> None:
        """Voice prints are biometric data, so a new file is readable by its owner only."""
        stored: dict[str, object] = {"model": self.model, "probe": packed(self.probe)}
        for key, people in (("speakers", self.speakers), ("impostors", self.impostors)):
            stored[key] = {name: list(map(packed, vectors)) for name, vectors in people.items()}
        save_json(stored, FORMAT_VERSION, path, private=True)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        with stored_json(path, FORMAT_VERSION, "a file of voice prints", "speaker enroll") as stored:
            probe = _unpacked(stored["probe"])
            speakers, impostors = (
                {
                    name: np.stack([_unpacked(row).reshape(probe.shape) for row in rows])
                    for name, rows in stored[key].items()
                }
                for key in ("speakers", "impostors")
            )
            return cls(str(stored["model"]), probe, speakers, impostors)


def _concealed(name: str) -> str:
    """Impostors' names and paths are kept out of the file."""
    return hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:16]


def _merged(old: Mapping[str, Vectors], new: Mapping[str, Vectors]) -> dict[str, Vectors]:
    merged = dict(old)
    for name, vectors in new.items():
        if name in old:
            vectors = np.concatenate([old[name], vectors[(vectors @ old[name].T).max(1) < _SAME_CLIP]])
        merged[name] = vectors
    return merged


def _unpacked(text: str) -> Vectors:
    vector = unpacked(text)
    if not abs(np.linalg.norm(vector.astype(np.float64)) - 1) < 0.01:
        raise ValueError("not of length 1")
    return vector
