"""Damage model files at random, and put whatever opens to work. Run it with NUMBA_BOUNDSCHECK=1.

Usage: fuzz_models.py ROUNDS [SEED]. Any error but an InputError is a fault.
"""

import random
import sys
import tempfile
import zlib
from collections import Counter
from pathlib import Path

from afterword import InputError, NgramModel, mix_lms, prune_lm
from afterword.lm import native

FOLDER = Path(__file__).parent / "kenlm"
LINES = (FOLDER / "text.txt").read_text(encoding="utf-8").split("\n")


def damaged(whole, generator):
    data = bytearray(whole)
    for _ in range(generator.choice([1, 1, 2, 20])):
        at = generator.randrange(generator.choice([300, len(whole)]))
        size = generator.choice([1, 1, 4, 8])
        flipped = bytes([whole[at] ^ 1 << generator.randrange(8)])
        data[at : at + size] = generator.choice(
            [flipped * size, b"\xff" * size, bytes(size), generator.randbytes(size)]
        )
    if whole.startswith(b"afterword"):  # as if made on purpose, so that the checksum is not what refuses it
        data[-4:] = zlib.crc32(data[:-4]).to_bytes(4, "little")
    return data[: generator.randrange(len(data))] if generator.random() < 0.05 else data


def use(path, sound):
    lm = NgramModel.load(path)
    lm.scores_of(lm.ids_of(" </s> <s> ".join(LINES).split()))  # neither of these waits for the check
    lm.score(LINES[0])
    lm.perplexity(LINES)
    lm.save(path.with_name("again.ngram"))
    if not lm.automaton.kenlm.probing:
        lm.save(path.with_name("again.arpa"))
        prune_lm(lm, threshold=1e-3)
        mix_lms([lm, sound], [1, 1])


def main(rounds, seed=0):
    generator, outcomes = random.Random(seed), Counter()
    native.CHECKED_AT_ONCE = 0  # as for a large file, which is queried before it is checked
    with tempfile.TemporaryDirectory() as folder:
        sound, path = NgramModel.load(FOLDER / "4.arpa"), Path(folder) / "lm"
        sound.save(path)
        files = [path.read_bytes()] * 4 + [
            each.read_bytes() for each in sorted([*FOLDER.glob("*.bin"), *FOLDER.glob("*.arpa")])
        ]
        for _ in range(rounds):
            path.unlink()
            path.write_bytes(damaged(generator.choice(files), generator))
            try:
                use(path, sound)
                outcomes["used"] += 1
            except InputError:
                outcomes["refused"] += 1
    print(outcomes["used"], outcomes["refused"])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
