"""Truncated and corrupt models of every format."""

import gzip
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from afterword import CTCDecoder, InputError, NgramModel
from afterword.lm import native

HERE = Path(__file__).parent
FOLDER = HERE / "kenlm"


@pytest.fixture
def whole(tmp_path):
    NgramModel.load(FOLDER / "4.arpa").save(tmp_path / "whole")
    return (tmp_path / "whole").read_bytes()


@pytest.mark.parametrize(
    "name", ["native", "4.arpa", "probing.bin", "trie-no-words.bin", "quantized-pointers.bin"]
)
def test_every_truncated_file_is_refused(name, whole, write):
    data = whole if name == "native" else (FOLDER / name).read_bytes().rstrip(b"\n")
    for size in [*range(0, 200, 7), *range(200, len(data), 211), len(data) - 1]:
        with pytest.raises(InputError, match=f"cut{size}"):
            NgramModel.load(write(f"cut{size}", data[:size]))


def test_any_changed_bit_of_a_native_file_is_refused(whole, write):
    generator = random.Random(0)
    for at in [*range(250), *generator.sample(range(250, len(whole)), 100)]:
        data = bytearray(whole)
        data[at] ^= 1 << generator.randrange(8)
        with pytest.raises(InputError, match=f"bad{at}"):
            NgramModel.load(write(f"bad{at}", bytes(data)))


def test_a_large_file_opens_at_once_and_is_checked_before_a_long_job(whole, write, monkeypatch, tmp_path):
    monkeypatch.setattr(native, "CHECKED_AT_ONCE", 0)
    lm = NgramModel.load(write("bad", whole[:1000] + bytes([whole[1000] ^ 1]) + whole[1001:]))
    jobs = [lambda: CTCDecoder(["", "a"], lm=lm), lambda: lm.perplexity("a"), lambda: lm.score_batch(["a"])]
    for job in (*jobs, lambda: lm.save(tmp_path / "copy")):
        with pytest.raises(InputError, match="bad: is a truncated or damaged"):
            job()


@pytest.mark.parametrize(("name", "at"), [("probing.bin", 3000), ("trie.bin", 700), ("trie.bin", -64)])
def test_a_binary_with_a_blanked_stretch_is_refused(name, at, write):
    data = bytearray((FOLDER / name).read_bytes())
    data[at : at + 60] = bytes(60)
    with pytest.raises(InputError, match="damaged"):
        NgramModel.load(write(name, bytes(data)))


def test_an_absurd_score_is_refused(write):
    with pytest.raises(InputError, match="line 4: expected a log-probability"):
        NgramModel.load(write("lm.arpa", "\\data\\\nngram 1=1\n\\1-grams:\n301 a\n\\end\\\n"))


def test_files_that_cannot_be_mapped_say_why(whole, write):
    with pytest.raises(InputError, match="later Afterword"):
        NgramModel.load(write("later", whole[:16] + b"\3" + whole[17:]))
    with pytest.raises(InputError, match="Decompress"):
        NgramModel.load(write("lm.bin.gz", gzip.compress((FOLDER / "trie.bin").read_bytes())))
    with pytest.raises(InputError, match="format version 5"):
        NgramModel.load(
            write("old.bin", (FOLDER / "trie.bin").read_bytes().replace(b"version 5", b"version 4"))
        )


@pytest.mark.slow
def test_compiled_code_stays_in_bounds_whatever_the_file_holds(tmp_path):
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, HERE / "fuzz_models.py", "1500"]
    done = subprocess.run(command, env=checked, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    used, refused = map(int, done.stdout.split())
    assert used > 100 and refused > 500
