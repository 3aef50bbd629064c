"""What to transcribe: any mix of audio files, folders and manifests."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from afterword.errors import InputError, some
from afterword.formats.files import PathLike, files_under, plain_suffix
from afterword.formats.ids import name_by_audio
from afterword.formats.streamed import StreamedManifest, hashes_of, repeats
from afterword.formats.tables import TABLE_SUFFIXES
from afterword.records import Utterance

Source: TypeAlias = PathLike | Utterance

_MOST_HELD = 50_000  # rows of short manifests

# What is picked up in folders. A file named by itself may have any extension.
_MEDIA = re.compile(
    r"\.(3gp|aac|ac3|aif[cf]?|amr|ape|au|avi|caf|dss|flac|flv|gsm|m4[abv]|mk[av]|mov|mp[234]|mpe?g|og[agv]|opus"
    r"|sph|spx|w64|wave?|webm|wm[av]|wv)",
    re.IGNORECASE,
)


class Sources:
    """Utterances with ids of their own, which can be gone through again and again."""

    def __init__(self, sources: Source | Iterable[Source], columns: Sequence[str] | None = None) -> None:
        """`columns` name those of manifests without a header."""
        self.given = [sources] if isinstance(sources, str | os.PathLike | Utterance) else list(sources)
        self._parts: list[StreamedManifest | Utterance] = []
        files: set[Path] = set()
        rows = 0
        for source in self.given:
            if isinstance(source, Utterance):
                self._parts.append(source)
            elif not isinstance(source, str | os.PathLike):
                raise InputError(f"expected audio files, folders or manifests, not a {type(source).__name__}")
            elif (path := Path(source)).is_dir() or plain_suffix(path) not in TABLE_SUFFIXES:
                new = [file for file in _media_files(path) if file.absolute() not in files]
                files.update(file.absolute() for file in new)
                self._parts += [Utterance("", file) for file in new]
            else:
                self._parts.append(manifest := StreamedManifest(path, columns=columns))
                if (rows := rows + len(manifest)) > _MOST_HELD:
                    manifest.release()
        self._size = self._name_loose_files()

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Utterance]:
        for part in self._parts:
            yield from [part] if isinstance(part, Utterance) else part

    def files(self) -> Iterator[Path]:
        """Yield all that are read: manifests and audio."""
        yield from (Path(each) for each in self.given if isinstance(each, str | os.PathLike))
        yield from filter(None, (each.audio for each in self))

    @property
    def languages(self) -> dict[str | None, Utterance]:
        """The first utterance in each."""
        found: dict[str | None, Utterance] = {}
        for part in reversed(self._parts):
            found |= {part.language: part} if isinstance(part, Utterance) else part.languages
        return found

    def _name_loose_files(self) -> int:
        """Also check that all ids differ, and return how many there are."""
        loose = {i: part for i, part in enumerate(self._parts) if isinstance(part, Utterance)}
        manifests = (part.hashes for part in self._parts if isinstance(part, StreamedManifest))
        listed = np.concatenate([hashes_of(()), *manifests])
        ids, audio, starts = ([getattr(u, name) for u in loose.values()] for name in ("id", "audio", "start"))
        names = name_by_audio(ids, audio, starts, _Hashed(listed if loose else listed[:0]))
        for (i, utterance), name in zip(loose.items(), names, strict=True):
            self._parts[i] = replace(utterance, id=name)
        clashing = repeats(np.concatenate([listed, hashes_of(names)]))
        uses = Counter(each.id for each in (self if clashing else ()) if hash(each.id) in clashing)
        if repeated := [name for name, count in uses.items() if count > 1]:
            raise InputError(f"the inputs repeat the ids {some(repeated)}. Ids must differ")
        return len(listed) + len(names)


Audio: TypeAlias = Source | Iterable[Source] | Sources


def as_sources(audio: Audio, columns: Sequence[str] | None = None) -> Sources:
    return audio if isinstance(audio, Sources) else Sources(audio, columns)


class _Hashed:
    """A set of names, known by their hashes."""

    def __init__(self, hashes: NDArray[np.int64]) -> None:
        self._hashes = set(hashes.tolist())

    def __contains__(self, name: object) -> bool:
        return hash(name) in self._hashes


def is_media(path: Path) -> bool:
    return bool(_MEDIA.fullmatch(path.suffix))


def _media_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if files := [file for file in files_under(path) if is_media(file)]:
        return files
    raise InputError("is a folder with no audio files in it", path)
