"""Training from start to end: checking the settings, and where the model is put."""

import io
import itertools
import numbers
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from afterword.errors import InputError
from afterword.formats.files import plain_suffix, writing
from afterword.lm import arpa, files, native
from afterword.lm.corpus import Corpus
from afterword.lm.kneser_ney import estimate
from afterword.lm.vocabulary import MAX_ORDER
from afterword.lm.workspace import Workspace

_PRINTING_MEMORY = 30 << 20  # for each thread that prints ARPA lines


def check_order(order: int) -> None:
    if not 1 <= order <= MAX_ORDER:
        raise InputError(f"the order must be from 1 to {MAX_ORDER}, not {order}")


def rare_counts(prune: Sequence[int], order: int) -> list[int]:
    """Check the settings, and return for each order the count at or under which n-grams are dropped."""
    check_order(order)
    counts = [0] if isinstance(prune, numbers.Integral) else list(prune) or [0]
    if (
        isinstance(prune, numbers.Integral)
        or not all(isinstance(count, numbers.Integral) and count < 1 << 31 for count in counts)
        or counts[0] != 0
        or len(counts) > order
        or any(a > b for a, b in itertools.pairwise(counts))
    ):
        raise InputError(
            f"prune takes up to {order} counts, one for each order, that start at 0 and never fall: "
            "0,1,2 drops 2-grams seen once, and longer ones seen twice or less"
        )
    return [int(count) for count in counts + counts[-1:] * (order - len(counts))]


def is_arpa_name(path: Path) -> bool:
    """Whether a file of this name is written as ARPA, and not in the native format."""
    if plain_suffix(path) not in (".arpa", path.suffix.lower()):
        raise InputError("a native model is mapped into memory, so only .arpa files can be compressed", path)
    if path.suffix.lower() in (".zst", ".zip", ".lz4", ".7z"):
        raise InputError("ARPA files can be compressed as .gz, .xz or .bz2 only", path)
    return plain_suffix(path) == ".arpa"


def train(corpus: Corpus, rare: Sequence[int], workspace: Workspace, output: Path | None) -> native.Contents:
    """The model is held in memory only if there is neither an `output` nor a memory limit."""
    if not corpus.size:
        raise InputError("the text holds no words to train on")
    if output and not is_arpa_name(output):
        with writing(output, private=True) as file:
            estimate(corpus, rare, workspace, file)
            data = files.mapped(file)
    elif output or workspace.memory:
        with workspace.naming_faults(), tempfile.TemporaryFile(dir=workspace.folder) as unnamed:
            estimate(corpus, rare, workspace, unnamed)
            data = files.mapped(unnamed)
    else:
        estimate(corpus, rare, workspace, held := io.BytesIO())
        data = np.frombuffer(held.getbuffer().toreadonly(), np.uint8)
    made = native.read(data, output or "the new model")._replace(checksums=None)
    if output and is_arpa_name(output):
        threads = workspace.threads_for(_PRINTING_MEMORY)
        with writing(output, private=True) as file:
            arpa.write(
                file, made.automaton, made.words, made.facts.counts, threads, lambda: files.release(data)
            )
    return made
