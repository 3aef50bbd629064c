"""What to transcribe: any mix of audio files, folders and manifests."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from afterword.errors import InputError, some
from afterword.formats.files import PathLike, files_under, plain_suffix
from afterword.formats.manifest import name_by_audio, read_manifest
from afterword.formats.tables import TABLE_SUFFIXES
from afterword.records import Utterance

Source: TypeAlias = PathLike | Utterance

# What is picked up in folders. A file named by itself may have any extension.
_MEDIA = re.compile(
    r"\.(3gp|aac|ac3|aif[cf]?|amr|ape|au|avi|caf|dss|flac|flv|gsm|m4[abv]|mk[av]|mov|mp[234]|mpe?g|og[agv]|opus"
    r"|sph|spx|w64|wave?|webm|wm[av]|wv)",
    re.IGNORECASE,
)


def collect_utterances(sources: Iterable[Source]) -> list[Utterance]:
    utterances: list[Utterance] = []
    files: set[Path] = set()
    for source in sources:
        if isinstance(source, Utterance):
            utterances.append(source)
        elif (path := Path(source)).is_dir() or plain_suffix(path) not in TABLE_SUFFIXES:
            new = [file for file in _media_files(path) if file.absolute() not in files]
            files.update(file.absolute() for file in new)
            utterances += [Utterance("", file) for file in new]
        else:
            utterances += read_manifest(path, ("audio",))
    names = name_by_audio(
        *([getattr(each, name) for each in utterances] for name in ("id", "audio", "start"))
    )
    utterances = [replace(each, id=name) for each, name in zip(utterances, names, strict=True)]
    if repeated := [name for name, uses in Counter(each.id for each in utterances).items() if uses > 1]:
        raise InputError(f"the inputs repeat the ids {some(repeated)}. Ids must differ")
    return utterances


def is_media(path: Path) -> bool:
    return bool(_MEDIA.fullmatch(path.suffix))


def _media_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if files := [file for file in files_under(path) if is_media(file)]:
        return files
    raise InputError("is a folder with no audio files in it", path)
