"""Rebuild this folder's files with KenLM's `lmplz`, `build_binary` and Python module. The text is made up."""

import json
import random
import subprocess
from pathlib import Path

import kenlm

FOLDER = Path(__file__).parent
LAYOUTS = {
    "probing": ["probing"],
    "rest-costs": ["-r", "1.arpa 2.arpa 3.arpa", "probing"],
    "trie": ["trie"],
    "quantized": ["-q", "5", "-b", "4", "trie"],
    "pointers": ["-a", "22", "trie"],
    "quantized-pointers": ["-q", "8", "-a", "3", "trie"],
    "probing-no-words": ["-v", "probing"],
    "probing-full-no-words": ["-v", "-p", "1.01", "probing"],  # its last bytes are a score
    "trie-no-words": ["-v", "trie"],
    "probing-no-unk": ["probing"],
    "trie-no-unk": ["trie"],
}


def run(*command):
    subprocess.run(command, cwd=FOLDER, check=True, capture_output=True)


def sentences(seed, count, words):
    generator, odds = random.Random(seed), [1 / (rank + 1) ** 1.3 for rank in range(len(words))]
    return [" ".join(generator.choices(words, odds, k=generator.randint(1, 7))) for _ in range(count)]


words = ["a", "b", "ab", "ba", "aab", "café", "abracadabra", "antidisestablishment", *"cdefghijklmnop"]
(FOLDER / "text.txt").write_text("\n".join(sentences(0, 80, words)) + "\n", encoding="utf-8")
lmplz = ["lmplz", "--text", "text.txt", "--discount_fallback", "-S", "100M", "--arpa"]
for order in range(1, 5):
    run(*lmplz, f"{order}.arpa", "-o", str(order))
run(*lmplz, "pruned.arpa", "-o", "4", "--prune", "0", "1", "1", "2")
lines = (FOLDER / "4.arpa").read_text(encoding="utf-8").split("\n")
lines[1] = f"ngram 1={int(lines[1].partition('=')[2]) - 1}"
(FOLDER / "no-unk.arpa").write_text("\n".join(x for x in lines if "<unk>" not in x), encoding="utf-8")

queries, expected = sentences(1, 25, [*words[:6], "unseen", *words[6:]]), {}
for name, options in LAYOUTS.items():
    run("build_binary", *options, "no-unk.arpa" if "no-unk" in name else "4.arpa", f"{name}.bin")
    model = kenlm.Model(str(FOLDER / f"{name}.bin"))
    expected[name] = [round(model.score(query), 5) for query in queries]
(FOLDER / "expected.json").write_text(json.dumps({"queries": queries, "log10": expected}) + "\n")
for name in ("1", "2", "3", "no-unk"):
    (FOLDER / f"{name}.arpa").unlink()
