"""Finding each utterance in every system's files. There is no reference to say which ones exist."""

from collections.abc import Sequence
from dataclasses import replace

from afterword.combining.ballots import Said
from afterword.errors import InputError, counted, some, warn
from afterword.formats.scored.entries import LOOSE, Entry, Layout, Transcripts
from afterword.formats.scored.joining import Group, join
from afterword.formats.scored.naming import translate
from afterword.formats.scored.rewriting import utterance_of
from afterword.records import Span, Utterance
from afterword.text import markup
from afterword.text.scripts import join_words, split_words


def gather(sides: Sequence[Transcripts]) -> tuple[list[Utterance], list[list[Said | None]]]:
    """Return the utterances, and what each system said in them, or None where it lacks one."""
    sides = [_with_channels_of(sides[0], side) for side in sides]
    frame = _frame(sides)
    try:
        names, groups, joined = join(frame, sides)
    except InputError as error:
        raise InputError(
            str(error)
            .replace("the references lack", f"{frame.path} lacks")
            .replace("of references", f"of {frame.path}")
        ) from None
    timed = any(word.start is not None for side in sides for entry in side.entries for word in entry.words)
    systems = []
    for side, each in zip(sides, joined, strict=True):
        # A CTM has no line for an utterance in which it heard nothing.
        said = [
            _said(group, not timed) if group or side.layout is Layout.WORDS else None for group in each.groups
        ]
        if lacking := [name for name, text in zip(names, said, strict=True) if text is None]:
            warn(f"{side.path} lacks {counted(len(lacking), 'utterance')}, so has no vote: {some(lacking)}.")
        systems.append(said)
    names = [""] * len(names) if frame.layout is Layout.LINES else names
    return [
        utterance_of(name, group, frame, ["nbest"]) for name, group in zip(names, groups, strict=True)
    ], systems


def _with_channels_of(first: Transcripts, side: Transcripts) -> Transcripts:
    """One system's channels A and B are another's 1 and 2."""
    ours, theirs = ({entry.channel for entry in each.entries} for each in (first, side))
    for own, other in (("AB", "12"), ("12", "AB")):
        if ours <= set(own) and theirs <= set(other):
            names: dict[str | None, str] = dict(zip(other, own, strict=True))
            return replace(
                side, entries=[each._replace(channel=names[each.channel]) for each in side.entries]
            )
    return side


def _frame(sides: Sequence[Transcripts]) -> Transcripts:
    """Return a side whose utterances are the result's: those of the fullest, and any that it lacks."""
    ids = [list(dict.fromkeys(entry.id for entry in side.entries)) for side in sides]
    # Rows make a better frame than loose words, which can be dealt out to them. Stated names are better too.
    ranks = [
        (side.layout is not Layout.LINES, side.layout not in LOOSE, len(own), not side.named_by_file)
        for side, own in zip(sides, ids, strict=True)
    ]
    frame = sides[ranks.index(max(ranks))]
    entries = list(frame.entries)
    for side, own in zip(sides, ids, strict=True):
        if {side.layout, frame.layout} & {Layout.LINES, Layout.SEGMENTS}:
            continue
        if not (shared := translate(own, [entry.id for entry in entries], side.nist or frame.nist)):
            continue
        tracks = {(entry.id, entry.channel) for entry in entries}
        has_channels = side.layout is frame.layout is Layout.WORDS and {c for _, c in tracks} & {
            e.channel for e in side.entries
        }
        new = [
            entry
            for entry in side.entries
            if entry.id not in shared or (has_channels and (shared[entry.id], entry.channel) not in tracks)
        ]
        if side.layout is frame.layout:
            entries += new
        else:
            entries += [Entry(name, "", recording=name) for name in dict.fromkeys(entry.id for entry in new)]
    return replace(frame, entries=entries)


def _said(group: Group, share_times: bool) -> Said:
    """With `share_times`, the words of a cue or segment share its time."""
    spans, texts = [], []
    for entry in group:
        has_choices = markup.has_marks(entry.text)
        texts.append(
            " ".join(markup.first_choices(entry.text.split()) if has_choices else entry.text.split())
        )
        if entry.words and not has_choices:
            spans += [span._replace(text=text) for span in entry.words if (text := span.text.strip())]
        elif (
            (words := split_words(texts[-1]))
            and share_times
            and entry.start is not None
            and entry.end is not None
        ):
            step = (entry.end - entry.start) / len(words)
            spans += [
                Span(word, entry.start + i * step, entry.start + (i + 1) * step)
                for i, word in enumerate(words)
            ]
        else:
            spans += map(Span, words)
    return Said(texts[0] if len(texts) == 1 else join_words(filter(None, texts)), spans)
