"""Manifests of any length. One pass checks every row, and later ones hold only a block of them."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from afterword.errors import InputError
from afterword.formats.ids import audio_name, check_unique, name_by_audio
from afterword.formats.manifest import Manifest, manifest_blocks
from afterword.formats.stamps import stamp
from afterword.records import Utterance


class StreamedManifest:
    """The utterances that `read_manifest` gives, of which only the ids' hashes are held."""

    def __init__(self, path: Path, needs: Sequence[str] = (), columns: Sequence[str] | None = None) -> None:
        self._path, self._columns, self._stamp = path, columns, stamp(path)
        self._held: list[Utterance] | None = None
        self._renamed: dict[int, str] = {}  # by position
        self.languages: dict[str | None, Utterance] = {}  # the first utterance in each
        hashes = []
        for block in manifest_blocks(path, columns):
            for need in ("audio", *needs):
                block.required(need)
            utterances = block.utterances(_short_names(block))
            self.languages = {each.language: each for each in reversed(utterances)} | self.languages
            hashes.append(hashes_of(each.id for each in utterances))
        if not hashes:
            raise InputError("has no rows", path)
        self.hashes = np.concatenate(hashes)  # of the ids
        if len(hashes) == 1:
            self._held = block.utterances() if repeats(self.hashes) else utterances
            self._renamed = {i: u.id for i, u in enumerate(self._held) if u.id != utterances[i].id}
            self.hashes = hashes_of(each.id for each in self._held)
        elif clashing := repeats(self.hashes):
            self._rename(clashing)

    def __len__(self) -> int:
        return len(self.hashes)

    def __iter__(self) -> Iterator[Utterance]:
        if self._held is not None:
            yield from self._held
            return
        for first, block in self._blocks():
            names = enumerate(_short_names(block), first)
            yield from block.utterances([self._renamed.get(i, name) for i, name in names])

    def release(self) -> None:
        """A short manifest is held, unless it is one of many. A pipe cannot be read again."""
        self._held = None if self._stamp else self._held

    def _blocks(self) -> Iterator[tuple[int, Manifest]]:
        first = 0
        for block in manifest_blocks(self._path, self._columns):
            if stamp(self._path) != self._stamp:
                raise InputError("changed while it was being read. Run again", self._path)
            yield first, block
            first += len(block.rows)

    def _rename(self, clashing: set[int]) -> None:
        """Only rows whose short names clash are held, to be named by more of their paths."""
        rows = [
            (first + i, given or "", block.audio[i], block.times[0][i], block.rows[i].line)
            for first, block in self._blocks()
            for i, given in enumerate(block.texts("id"))
            if int(self.hashes[first + i]) in clashing
        ]
        positions, ids, audio, starts, lines = zip(*rows, strict=True)
        names = name_by_audio(ids, audio, starts)
        check_unique(names, lines, self._path)
        self._renamed = dict(zip(positions, names, strict=True))
        self.hashes[list(positions)] = hashes_of(names)


def hashes_of(names: Iterable[str]) -> NDArray[np.int64]:
    return np.fromiter(map(hash, names), np.int64)


def repeats(hashes: NDArray[np.int64]) -> set[int]:
    ordered = np.sort(hashes)
    return set(ordered[1:][ordered[1:] == ordered[:-1]].tolist())


def _short_names(block: Manifest) -> list[str]:
    rows = zip(block.texts("id"), block.audio, block.times[0], strict=True)
    return [given or audio_name(audio, start) for given, audio, start in rows]
