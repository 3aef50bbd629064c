"""Opening a model of any format, which is told by content, from a file, a pyctcdecode folder or a hub."""

import mmap
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from afterword.downloads import hub
from afterword.errors import InputError, needs_extra
from afterword.formats.files import PathLike, plain_suffix, read_text, reading
from afterword.lm import arpa, kenlm_file, native
from afterword.lm.automaton import Automaton
from afterword.lm.native import Contents, Facts
from afterword.lm.spellings import Bytes
from afterword.lm.units import SPACE, Unit
from afterword.lm.vocabulary import expected_unknown_rate
from afterword.text.folding import FOLDING, fold, is_number

SPACE_WORDS = (SPACE, "|", "▁", "_")  # how character models, ours and others', write the space

# A pyctcdecode model folder.
ALPHABET, LM_FOLDER, ATTRIBUTES, UNIGRAMS = "alphabet.json", "language_model", "attrs.json", "unigrams.txt"
_MODEL_SUFFIXES = (".arpa", ".bin", ".binary", ".ngram")

_HUB_NAME = re.compile(r"\w[\w-]*/\w[\w.-]*")
_FILE_NAME = re.compile(r".*\.[A-Za-z]\w{0,6}")


def locate(name: PathLike) -> Path:
    """Return the model file of a folder or hub repository, or the file that is named."""
    path = Path(name)
    if _HUB_NAME.fullmatch(path.as_posix()) and not names_a_file(path):
        path = download(path.as_posix())
    if not os.path.isdir(path):
        return path
    folder = path / LM_FOLDER if (path / LM_FOLDER).is_dir() else path
    found = sorted(file for file in folder.glob("[!.]*") if plain_suffix(file) in _MODEL_SUFFIXES)
    if len(found) != 1:
        held = f"{len(found)} n-gram models" if found else "no n-gram model (.arpa, .bin, .binary or .ngram)"
        raise InputError(f"holds {held}. Name the model's file", name)
    return found[0]


def names_a_file(path: Path) -> bool:
    """Whether a name cannot be a hub repository's."""
    in_folder = len(path.parts) > 2 or (len(path.parts) == 2 and os.path.exists(path.parent))
    return in_folder or bool(_FILE_NAME.fullmatch(path.name))


def download(repository: str, **options: Any) -> Path:
    """Fetch only a repository's pyctcdecode files. `options` are those of `snapshot_download`."""
    with needs_extra("hub"):
        huggingface_hub = hub()
    try:
        options = {"allow_patterns": [ALPHABET, f"{LM_FOLDER}/*"]} | options
        return Path(huggingface_hub.snapshot_download(repository, **options))
    except (OSError, ValueError) as error:
        cause = str(error).strip().split("\n")[0]
        raise InputError(f"is not a file, and cannot be fetched from the hub: {cause}", repository) from None


def read(path: Path, words: Sequence[str] | None = None) -> Contents:
    """`words` spell a KenLM binary that lacks its own. They default to a unigrams.txt beside it."""
    with reading(path) as file:
        magic = file.read(len(kenlm_file.MAGIC))
        is_mapped = magic.startswith((native.MAGIC, kenlm_file.MAGIC))
        if is_mapped and plain_suffix(path) != path.suffix.lower():
            raise InputError("is a binary model, which is mapped into memory. Decompress it first", path)
        data = mapped(file) if is_mapped else None
    if data is None:
        automaton, listed, counts = arpa.read(path)
        return Contents(automaton, listed, infer_facts(automaton, listed, counts))
    if magic.startswith(native.MAGIC):
        return native.read(data, path)
    binary = kenlm_file.read(data, path, words or ())
    if binary.hashes and words is None and path.with_name(UNIGRAMS).is_file():
        binary = kenlm_file.read(data, path, read_text(path.with_name(UNIGRAMS)).split())
    facts = infer_facts(binary.automaton, binary.words, binary.counts)
    return Contents(binary.automaton, binary.words, facts, binary.hashes)


def mapped(file: IO[bytes]) -> Bytes:
    return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)


def release(data: Bytes) -> None:
    """Give back the pages of a mapped file that have been read."""
    if hasattr(mmap, "MADV_DONTNEED"):
        base: Any = data.base
        getattr(base, "obj", base).madvise(mmap.MADV_DONTNEED)


def is_tag(word: str) -> bool:
    return word[:1] + word[-1:] in ("<>", "[]")


def infer_facts(automaton: Automaton, words: list[str], counts: tuple[int, ...]) -> Facts:
    """Work out what only the native format states."""
    ordinary = [word for word in words if word and not (word.startswith("<") and word.endswith(">"))]
    by_character = all(len(word) == 1 for word in ordinary) and not set(SPACE_WORDS).isdisjoint(words)
    folded = all(word in SPACE_WORDS or fold(word).split() == [word] for word in ordinary)
    folded &= by_character or not any(map(is_number, ordinary))  # folding stores those as one class
    unit: Unit = "char" if by_character else "word"
    rate = expected_unknown_rate(automaton.arcs["logp"][: len(words)], counts)
    return Facts(counts, unit, FOLDING if folded and all(words) else None, rate)
