"""The alignments, packed for the page's browser. A system is stored as its edits to the reference."""

import base64
import functools
import json
import os
import urllib.parse
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import regex

from afterword.formats.manifest import find_columns, locate
from afterword.formats.scored.joining import Group
from afterword.metrics.alignment import DELETE
from afterword.metrics.corpus import Alignments
from afterword.scoring.references import NO_VALUE, label
from afterword.scoring.results import Score

MOST_PACKED, MOST_UNPACKED = 20_000_000, 60_000_000  # bytes: for the file's size, and the time to open it

_SIGNS = "=-+"  # by kind of edit
_SPELLED_FROM = 500_000  # characters of each side
_EDGES = regex.compile(r"^\p{P}+|\p{P}+$")
_BYTES_PER_EDIT, _BYTES_PER_ROW = 10, 60


def packed_alignments(sets: Sequence[tuple[str, Sequence[Score]]], folder: Path) -> str | None:
    """Return deflated JSON in base64. If not all fit, each set keeps its utterances with the most errors."""
    views = [view for name, systems in sets for view in _views(name, systems, folder)]
    if not views:
        return None
    share = min(1.0, MOST_UNPACKED / sum(int(view.sizes.sum()) for view in views))
    while True:
        text = json.dumps([view.data(share) for view in views], ensure_ascii=False, separators=(",", ":"))
        data = text.encode(errors="replace")
        packed = base64.b64encode(zlib.compress(data, 3))
        excess = max(len(packed) / MOST_PACKED, len(data) / MOST_UNPACKED)
        if excess <= 1:
            return packed.decode()
        share *= 0.95 / excess


def _views(name: str, systems: Sequence[Score], folder: Path) -> list["_View"]:
    """Under cpWER and its kin, systems can pair up different speakers, and then cannot stand side by side."""
    aligned = [each for each in systems if each.aligned is not None]
    if all(each.ids == aligned[0].ids for each in aligned):
        return [_View(name, aligned, folder)] if aligned else []
    return [_View(str(each.name), [each], folder) for each in aligned]


class _View:
    def __init__(self, name: str, systems: Sequence[Score], folder: Path) -> None:
        self._name, self._systems, self._folder = name, systems, folder
        self._aligned = [each.aligned for each in systems if each.aligned is not None]
        self._errors = [each.counts.sum(1) for each in self._aligned]
        self._all_errors = np.sum(self._errors, 0)
        lengths = np.fromiter(map(len, self._aligned[0].references), np.int64)
        self.sizes = lengths + _BYTES_PER_EDIT * self._all_errors + _BYTES_PER_ROW
        self._url_of, self._folder_url = functools.cache(self._url), functools.cache(_folder_url)

    def data(self, share: float) -> dict[str, Any]:
        worst = np.argsort(-self._all_errors, kind="stable")
        rows = np.sort(worst[self.sizes[worst].cumsum() <= share * self.sizes.sum()])
        kept, first = rows.tolist(), self._systems[0]
        references = [self._aligned[0].references[u] for u in kept]
        systems = [
            {
                "name": score.name or "system",
                "errors": errors[rows].tolist(),
                "edits": spelled_edits(aligned, kept),
                # With alternatives, systems can be held to different words.
                "references": {
                    i: own for i, u in enumerate(kept) if (own := aligned.references[u]) != references[i]
                },
            }
            for score, aligned, errors in zip(self._systems, self._aligned, self._errors, strict=True)
        ]
        return {
            "name": self._name,
            "total": len(self.sizes),
            "unit": "character" if first.unit == "char" else "word",
            "unspaced": first.unit != "word",
            "spellings": self._spellings,
            "ids": [first.ids[u] if first.ids else str(u + 1) for u in kept],
            "words": self._aligned[0].lengths[rows].tolist(),
            "references": references,
            "systems": systems,
            "labels": self._labels(kept),
            "audio": self._audio(kept),
        }

    @functools.cached_property
    def _spellings(self) -> list[tuple[str, str]]:
        """What the normalizer makes of words such as "can't", so that a search for them finds something."""
        if not (bases := [each.basis for each in self._systems if each.basis]):
            return []
        texts = bases[0].references.texts, *(each.system.texts for each in bases[:3])
        sides = (" ".join(side)[:_SPELLED_FROM] for side in texts)
        words = sorted({_EDGES.sub("", word) for word in set(" ".join(sides).split())} - {""})
        tokenizer = replace(bases[0].options.tokenizer(bases[0].references.languages), unit="word")
        pairs = zip(map(str.lower, words), (" ".join(each).lower() for each in tokenizer(words)), strict=True)
        return [(word, scored) for word, scored in pairs if word != scored and word.isprintable()]

    def _labels(self, rows: Sequence[int]) -> dict[str, list[str]]:
        basis = self._systems[0].basis
        if not basis or basis.references.piece_counts or self._systems[0].metric != "wer":
            return {}
        columns = {"speaker": basis.references.speakers or (), **basis.references.columns}
        named = {name: [label(values[u]) for u in rows] for name, values in columns.items() if values}
        return {name: values for name, values in named.items() if set(values) - {NO_VALUE}}

    def _audio(self, rows: Sequence[int]) -> list[str]:
        """Take the audio from the first file that names some which is at hand."""
        bases = [each.basis for each in self._systems if each.basis and each.metric == "wer"]
        sides = [(each.references.groups, each.references.path) for each in bases[:1]]
        for groups, path in (*sides, *((each.system.groups, each.system.path) for each in bases)):
            names = {name for group in groups or () for entry in group[:1] for name in entry.columns}
            if not (groups and path and "audio" in find_columns(names)):
                continue
            if any(urls := [self._clip(groups[u], path.parent) for u in rows]):
                return urls
        return []

    def _clip(self, group: Group, folder: Path) -> str:
        if not group or not (name := group[0].columns.get(find_columns(group[0].columns).get("audio", ""))):
            return ""
        url, start, end = self._url_of(str(name).strip(), folder), group[0].start, group[-1].end
        if not url or (start is None and end is None):
            return url
        return f"{url}#t={start or 0:.3f}" + (f",{end:.3f}" if end else "")

    def _url(self, name: str, folder: Path) -> str:
        """Audio is linked, never embedded, and relative to the page so that the two can move together."""
        if not os.path.isfile(audio := locate(name, folder)):
            return ""
        parent, file = os.path.split(audio)
        return self._folder_url(parent, self._folder) + urllib.parse.quote(os.fsencode(file))


def _folder_url(folder: str, page_folder: Path) -> str:
    place = Path(folder).resolve()
    if place.drive != page_folder.drive:
        return place.as_uri().removesuffix("/") + "/"
    return f"./{urllib.parse.quote(os.fsencode(Path(os.path.relpath(place, page_folder)).as_posix()))}/"


def spelled_edits(aligned: Alignments, rows: Iterable[int]) -> list[str]:
    """Spell each utterance's edits, such as "0+so 3=their 7-": a place in the reference, a sign, a word."""
    kinds, places, theirs = aligned.edits.T[1:].tolist()
    firsts, hypotheses, lines = aligned.first_edits, aligned.hypotheses, []
    for u in rows:
        words = hypotheses[u].split() if firsts[u] < firsts[u + 1] else ()
        spelled = [
            f"{places[e]}{_SIGNS[kinds[e]]}{'' if kinds[e] == DELETE else words[theirs[e]]}"
            for e in range(firsts[u], firsts[u + 1])
        ]
        lines.append(" ".join(spelled))
    return lines
