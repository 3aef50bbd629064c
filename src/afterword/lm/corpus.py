"""Text files to sentences of word ids, a block at a time."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from afterword.errors import InputError, some, warn
from afterword.formats.files import files_under, plain_suffix, text_blocks
from afterword.formats.manifest import open_manifest
from afterword.formats.sources import is_media
from afterword.formats.tables import TABLE_SUFFIXES
from afterword.lm.units import LINE_END, SPACE, WRAP, Block, Encoder, Ids, Sentences, Unit, is_prose
from afterword.lm.vocabulary import END, MAX_NGRAMS, SPECIAL_WORDS, ids_in, in_id_order
from afterword.lm.workspace import Scratch, Stored, Workspace
from afterword.threads import in_order, slices

Document: TypeAlias = Iterable[str]  # blocks of whole lines

_BLOCK_MEMORY = 60 << 20  # for each thread: its block, and those that wait
_NOT_TEXT = re.compile(r"\.(docx?|odt|pdf|rtf|xls|pptx?|zip|db|ini|arpa|bin|lm|ngram|png|jpe?g|gif|tiff?)")


class Corpus(NamedTuple):
    """Tokens in a scratch file. START and END enclose each sentence."""

    words: list[str]  # by id
    frequency: NDArray[np.int64]  # by id
    unit: Unit
    folded: bool
    scratch: Scratch

    @property
    def size(self) -> int:
        return int(self.frequency[END + 1 :].sum())

    def tokens(self, first: int = 0, last: int | None = None) -> Ids:
        total = int(self.frequency.sum())
        tokens = np.empty((total if last is None else min(last, total)) - first, np.int32)
        self.scratch.fill(tokens, first * tokens.itemsize)
        return tokens

    def sentences(self) -> Iterator[Ids]:
        """Yield the tokens in pieces of whole sentences."""
        held: list[Ids] = []
        for piece in slices(int(self.frequency.sum()), 1 << 18):
            tokens = self.tokens(piece.start, piece.stop)
            if whole := np.flatnonzero(tokens == END).max(initial=-1) + 1:
                yield np.concatenate([*held, tokens[:whole]])
                held = []
            held.append(tokens[whole:])


def text_files(paths: Sequence[Path]) -> list[Path]:
    """Expand folders. Files in them that are plainly not text are skipped, and reported."""
    files: list[Path] = []
    for path in paths:
        found = files_under(path) if path.is_dir() else [path]
        skipped = {file for file in found if _NOT_TEXT.fullmatch(plain_suffix(file)) or is_media(file)}
        if len(skipped) == len(found):
            raise InputError("holds no plain text. Export the text as UTF-8 .txt", path)
        if skipped:
            names = sorted(file.name for file in skipped)
            warn(f"Skipped what is not plain text: {some(names)}. Export it as .txt to have it used.")
        files += [file for file in found if file not in skipped]
    return files


def read_document(path: Path) -> Document:
    """Read plain text, or the `text` column of a table."""
    if plain_suffix(path) in TABLE_SUFFIXES:
        return as_document(open_manifest(path).required("text"))
    return text_blocks(path)


def as_document(lines: str | Iterable[str]) -> Iterator[str]:
    lines = iter([lines] if isinstance(lines, str) else lines)
    while block := list(itertools.islice(lines, 20_000)):
        yield "".join([line if line.endswith("\n") else line + "\n" for line in block])


def read_corpus(
    paths: Sequence[Path], unit: Unit = "word", fold: bool = True, workspace: Workspace | None = None
) -> Corpus:
    corpus = tokenize(map(read_document, text_files(paths)), unit, fold, workspace)
    if not corpus.size:
        raise InputError("holds no words to train on", ", ".join(map(str, paths)))
    return corpus


def tokenize(
    documents: Iterable[Document], unit: Unit = "word", fold: bool = True, workspace: Workspace | None = None
) -> Corpus:
    """Split documents into sentences of units. Without `fold`, lines are sentences and tokens stay as is."""
    if unit not in ("word", "char"):
        raise InputError(f"the unit must be 'word' or 'char', not {unit!r}")
    workspace = workspace or Workspace()
    # Words get numbers as they are met, and their ids once all are known.
    numbers = defaultdict(itertools.count(len(SPECIAL_WORDS)).__next__, zip(SPECIAL_WORDS, itertools.count()))
    encoder = Encoder(unit, fold, lambda words: np.fromiter(map(numbers.__getitem__, words), np.int32))
    drafts = Scratch(workspace)
    blocks: list[tuple[Stored, bool]] = []
    total = 0
    for document in documents:
        stored, lines, stops = [], 0, 0
        for block in _joined(in_order(encoder.encode, document, workspace.threads_for(_BLOCK_MEMORY))):
            stored.append(drafts.put(block.units))
            lines, stops, total = lines + block.lines, stops + block.stops, total + len(block.units)
            if total > MAX_NGRAMS // 2:
                raise InputError(f"the text has over {MAX_NGRAMS // 2:,} tokens, which is the limit")
            workspace.words = len(numbers)
            workspace.threads_for(_BLOCK_MEMORY)
        blocks += [(each, fold and is_prose(stops, lines)) for each in stored]

    words = in_id_order(numbers)
    ids = np.zeros(max(numbers.values()) + 1, np.int32)
    ids[list(numbers.values())] = ids_in(words, numbers)
    sentences, scratch = Sentences(numbers.get(SPACE) if unit == "char" else None), Scratch(workspace)
    frequency = np.zeros(len(words), np.int64)
    for draft, unwrap in blocks:
        tokens = ids.take(sentences.of(drafts.get(draft), unwrap)[0])
        np.add.at(frequency, tokens, 1)
        scratch.put(tokens)
    return Corpus(words, frequency, unit, fold, scratch)


def _joined(blocks: Iterable[Block]) -> Iterator[Block]:
    """Settle how each block's last line ends, which depends on the next block."""
    for block, following in itertools.pairwise(itertools.chain(blocks, [None])):
        if block:
            wraps = following and block.ends_in_full_line and following.opens_in_lower_case
            block.units[-1] = WRAP if wraps else LINE_END
            yield block
