"""The native model file: a JSON header, then arrays that are mapped into memory as they are."""

import json
import mmap
import struct
from pathlib import Path
from typing import IO, Any

import numpy as np

from afterword.errors import InputError
from afterword.lm.automaton import ARC, SPECIAL_WORDS, STATE, Automaton

MAGIC = b"afterword ngram\n"
VERSION = 1

_PREAMBLE = struct.Struct("<16sII")  # magic, format version, header bytes
_ALIGNMENT = 64


def write(file: IO[bytes], lm: Automaton, words: list[str], facts: dict[str, Any]) -> None:
    vocabulary = "\n".join(words).encode()
    header = json.dumps(facts | {"states": len(lm.states), "vocabulary_bytes": len(vocabulary)}).encode()
    header += b" " * (-(_PREAMBLE.size + len(header)) % _ALIGNMENT)
    file.write(_PREAMBLE.pack(MAGIC, VERSION, len(header)) + header)
    for array in lm:
        file.write(array.view(np.uint8).data)
    file.write(vocabulary)


def read(path: Path) -> tuple[Automaton, list[str], dict[str, Any]]:
    with path.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    try:
        _, version, header_bytes = _PREAMBLE.unpack_from(data)
        if version != VERSION:
            raise InputError(
                f"has format version {version}, from a later Afterword. Upgrade to read it", path
            )
        offset = _PREAMBLE.size + header_bytes
        header = json.loads(data[_PREAMBLE.size : offset])
        counts = tuple(int(count) for count in header["counts"])
        arcs = np.frombuffer(data, ARC, sum(counts), offset)
        states = np.frombuffer(data, STATE, header["states"], offset + arcs.nbytes)
        vocabulary = data[offset + arcs.nbytes + states.nbytes :]
        words = vocabulary.decode().split("\n")
        facts = {
            "counts": counts,
            "unit": header["unit"],
            "folding": header["folding"],
            "unknown_rate": float(header["unknown_rate"]),
        }
        whole = (
            len(vocabulary) == header["vocabulary_bytes"]
            and min(counts) >= 0
            and tuple(words[:3]) == SPECIAL_WORDS
            and len(words) == counts[0] == states[1]["first_arc"]
            and states[-1]["first_arc"] == len(arcs)
            and facts["unit"] in ("word", "char")
        )
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, IndexError, OverflowError, struct.error):
        whole = False
    if not whole:
        raise InputError("is a truncated or damaged n-gram model. Copy or train it again", path)
    return Automaton(arcs, states), words, facts
