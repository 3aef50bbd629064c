"""`speak --from`: many texts in several voices, speeds and conditions, as a manifest to tune or train on."""

import hashlib
import itertools
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from afterword import __version__
from afterword.audio.condition_names import as_items, named_conditions
from afterword.errors import InputError, counted, needs_extra
from afterword.formats.files import PathLike, check_output, plain_suffix, read_text, temporary_name
from afterword.formats.manifest import COLUMNS, open_manifest
from afterword.formats.plain_text import lines_of
from afterword.formats.short_names import file_names
from afterword.formats.stamps import stamp
from afterword.formats.tables import TABLE_SUFFIXES, column_key, read_json_rows
from afterword.formats.transcripts import write_lines
from afterword.models import DEFAULT_VOICE
from afterword.progress import Progress
from afterword.records import Condition, Degradation, Utterance
from afterword.threads import in_order, thread_count
from afterword.voice.synthesis import Speech, check_speed, check_text, has_words, say, spoken_form

if TYPE_CHECKING:
    from afterword.models.piper import Voice

MANIFEST = "manifest.jsonl"
MAX_CLIPS = 1_000_000

# What a table says of other audio does not hold for this.
_NOT_PASSED_ON = {
    alias for name in COLUMNS.keys() - {"phrases", "keywords", "entities"} for alias in COLUMNS[name]
}


@dataclass(frozen=True)
class Corpus:
    manifest: str
    clips: int
    seconds: float
    reused: int  # clips that an earlier run had made


class _Text(NamedTuple):
    text: str
    columns: dict[str, Any]


class _Clip(NamedTuple):
    id: str
    take: int  # how often its text has come before
    source: _Text
    voice: "Voice"
    speed: float
    condition_name: str | None
    condition: Condition | None


def speak_corpus(
    texts: PathLike | Iterable[str],
    output: PathLike,
    *,
    voices: str | Iterable[str] = DEFAULT_VOICE,
    speeds: float | Iterable[float] = 1.0,
    noise: PathLike | Iterable[PathLike] = (),
    snr: float | Iterable[float] = (),
    reverb: float | PathLike | Iterable[float | PathLike] = (),
    rotate: bool = False,
    progress: Progress | None = None,
) -> Corpus:
    """Have every voice say every text, or with `rotate` one voice each. Speeds and conditions take turns.

    `texts` is a list, a file with a text a line, or a table with a text column.
    """
    folder, source = Path(output), Path(texts) if isinstance(texts, str | os.PathLike) else None
    lines = _read(source) if source else _listed(texts, None)  # type: ignore[arg-type]
    names, paces = as_items(voices) or [DEFAULT_VOICE], list(map(float, as_items(speeds))) or [1.0]
    for speed in paces:
        check_speed(speed)
    if (size := len(lines) * (1 if rotate else len(names))) > MAX_CLIPS:
        raise InputError(f"that makes {size:,} clips; the limit is {MAX_CLIPS:,}")
    _check_folder(folder, source, lines)
    with needs_extra("speak"):
        from afterword.models.piper import Voice

    conditions = [(name, applied) for name, (_, applied) in named_conditions(noise, snr, reverb).items()]
    threads = min(thread_count(None), size)  # a clip on each core is quicker than all cores on one clip
    loaded = [Voice(name, thread_count(None) // threads) for name in names]
    progress, rows, reused = progress or Progress(), [], 0
    progress.begin_counting("Speaking", size, "clip")
    for row, old in in_order(
        lambda clip: _make(clip, folder), _plan(lines, loaded, paces, conditions, rotate), threads
    ):
        rows.append(row)
        reused += old
        progress.advance(1)
    write_lines((json.dumps(row, ensure_ascii=False, default=str) + "\n" for row in rows), folder / MANIFEST)
    return Corpus(str(folder / MANIFEST), len(rows), round(sum(row["duration"] for row in rows), 3), reused)


def _read(path: Path) -> list[_Text]:
    if plain_suffix(path) not in TABLE_SUFFIXES:
        return _listed(lines_of(read_text(path)), path)
    table, texts = open_manifest(path), []
    ids = table.labels("id")
    for (line, cells), text, name in zip(table.rows, table.required("text"), ids, strict=True):
        if has_words(text):
            check_text(text, path, line)
            own = {key: cell for key, cell in cells.items() if column_key(key) not in _NOT_PASSED_ON}
            texts.append(_Text(text, ({"text_id": name} if name else {}) | own))
    return texts or _listed((), path)


def _listed(lines: Iterable[str], path: Path | None) -> list[_Text]:
    texts = []
    for line, text in enumerate(lines, 1):
        if has_words(text):
            check_text(text, path, line)
            texts.append(_Text(text.strip(), {}))
    if not texts:
        raise InputError("has no words to say" if path else "there are no words to say", path)
    return texts


def _check_folder(folder: Path, source: Path | None, texts: Sequence[_Text]) -> None:
    if folder.suffix.lower() in (".wav", ".jsonl") or (os.path.exists(folder) and not folder.is_dir()):
        raise InputError("must be a folder, for the clips and their manifest", folder)
    manifest = folder / MANIFEST
    check_output(manifest, [source] if source else [])
    rows = [row.cells for row in read_json_rows(manifest)] if manifest.exists() else []
    if not all(row.get("synthetic") is True for row in rows):
        raise InputError("was not made by speak, and would be replaced. Choose another folder", manifest)
    if lost := len({str(row.get("text")) for row in rows} - {each.text for each in texts}):
        cause = f"has {counted(lost, 'text')} that this run lacks, and would be replaced"
        raise InputError(f"{cause}. Choose another folder, or delete the manifest", manifest)


def _plan(
    texts: Sequence[_Text],
    voices: Sequence["Voice"],
    speeds: Sequence[float],
    conditions: Sequence[tuple[str | None, Condition | None]],
    rotate: bool,
) -> Iterator[_Clip]:
    """Each voice goes through all pairs of speed and condition, in an order of its own."""
    settings = list(itertools.product(speeds, conditions or [(None, None)]))
    orders = [np.random.default_rng(v).permutation(len(settings)) for v in range(len(voices))]
    labels = file_names([voice.name for voice in voices])
    takes: Counter[str] = Counter()
    for i, text in enumerate(texts):
        takes[text.text] += 1
        for v in [i % len(voices)] if rotate else range(len(voices)):
            speed, (name, condition) = settings[
                orders[v][(i // len(voices) if rotate else i) % len(settings)]
            ]
            yield _Clip(
                f"{labels[v]}-{i + 1:05}", takes[text.text] - 1, text, voices[v], speed, name, condition
            )


def _make(clip: _Clip, folder: Path) -> tuple[dict[str, Any], bool]:
    """A clip is named by what goes into it, so a rerun keeps it. Return its row, and whether it was kept."""
    from afterword.audio.reading import duration

    voice, text, added = clip.voice, clip.source.text, clip.condition and clip.condition.file
    made_of = (
        __version__,
        text,
        clip.take,
        voice.name,
        stamp(voice.files[0]),
        clip.speed,
        clip.condition,
        added and stamp(added),
    )
    audio = (
        f"audio/{clip.id.rpartition('-')[0]}-{hashlib.sha256(repr(made_of).encode()).hexdigest()[:16]}.wav"
    )
    speech = None if os.path.isfile(folder / audio) else say(voice, text, clip.speed)
    if speech:
        _write(speech, clip, folder / audio)
    row = {
        "id": clip.id,
        "audio": audio,
        "text": text,
        "spoken": speech.spoken if speech else spoken_form(text, voice.language),
        "speaker": voice.name,
        "language": voice.language,
        "duration": round(duration(folder / audio, None, None), 3),
        "speed": clip.speed,
        **({"condition": clip.condition_name} if clip.condition else {}),
        "synthetic": True,
    }
    passed_on = {name: x for name, x in clip.source.columns.items() if column_key(name) not in row}
    return row | passed_on, not speech


def _write(speech: Speech, clip: _Clip, path: Path) -> None:
    from afterword.audio.conditions import samples_of
    from afterword.audio.writing import write_audio

    samples = speech.samples
    if clip.condition:
        clean = temporary_name(path).with_suffix(".wav")
        try:
            write_audio([samples], speech.rate, clean)
            heard = Utterance(clip.id, clean, degradation=Degradation(clip.condition, None, None))
            samples = np.concatenate(list(samples_of(heard, speech.rate)))
        finally:
            clean.unlink(missing_ok=True)
    write_audio([samples / max(1.0, float(np.abs(samples).max()))], speech.rate, path)
