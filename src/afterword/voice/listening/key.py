"""The key of a listening test: which system made each clip. Raters never see it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from afterword.formats.files import PathLike
from afterword.formats.stored import save_json, stored_json

FORMAT_VERSION = 1
KINDS = ("mos", "ab")


class Clip(NamedTuple):
    system: str
    item: str  # what is said, or its id


@dataclass(frozen=True)
class ListeningKey:
    kind: str
    systems: tuple[str, ...]
    clips: Mapping[str, Clip]  # by the random name that a rater sees

    def save(self, path: PathLike) -> None:
        clips = {name: clip._asdict() for name, clip in self.clips.items()}
        save_json(
            {"kind": self.kind, "systems": self.systems, "clips": clips}, FORMAT_VERSION, path, private=True
        )

    @classmethod
    def load(cls, path: PathLike) -> Self:
        with stored_json(path, FORMAT_VERSION, "the key of a listening test", "listen make") as stored:
            clips = {
                name: Clip(str(clip["system"]), str(clip["item"])) for name, clip in stored["clips"].items()
            }
            key = cls(stored["kind"], tuple(stored["systems"]), clips)
            if key.kind not in KINDS or sorted({clip.system for clip in clips.values()}) != sorted(
                key.systems
            ):
                raise ValueError("its kind, systems and clips do not agree")
            return key
