"""Intelligibility without listeners: a recognizer's errors on synthetic speech."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from afterword.errors import InputError
from afterword.formats.files import PathLike
from afterword.models import DEFAULT_MODEL
from afterword.progress import Progress
from afterword.recognizer import Recognizer
from afterword.scoring.calls import compare, score
from afterword.scoring.comparison import Comparison
from afterword.scoring.results import Score
from afterword.voice.listening.systems import shared_items, systems_in


def round_trip(
    systems: PathLike | Sequence[PathLike],
    *,
    by: str | None = None,
    model: PathLike = DEFAULT_MODEL,
    language: str | None = None,
    device: str = "auto",
    progress: Progress | None = None,
    **options: Any,
) -> Comparison[Score]:
    """Score each manifest's audio against its texts. Further keyword arguments are `ScoringOptions`."""
    rows = systems_in(systems, by)
    if textless := next((each for group in rows.values() for each in group if not each.text), None):
        raise InputError(f"{textless.id!r} has no text to check against. Give manifests with a text column")
    items = list(shared_items(rows).values())
    clips = list(itertools.chain.from_iterable(items))
    if not language and len(stated := {each.language for each in clips}) == 1:
        (language,) = stated
    heard = list(
        Recognizer.load(model, language=language, device=device).transcripts(clips, progress=progress)
    )
    if error := next((each.error for each in heard if each.error), None):
        raise InputError(error)
    references = [str(item[0].text) for item in items]
    texts = [[each.text for each in heard[i :: len(rows)]] for i in range(len(rows))]
    speakers = [item[0].speaker for item in items]
    if len(rows) > 1:
        return compare(references, *texts, names=list(rows), speakers=speakers, language=language, **options)
    only = score(references, texts[0], speakers=speakers, language=language, **options)
    return Comparison((replace(only, name=next(iter(rows))),), ())
