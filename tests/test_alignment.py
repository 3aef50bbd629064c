"""The three aligners against brute force, and against each other."""

import itertools
import random
import tracemalloc

import numpy as np
import pytest

from afterword import score
from afterword.metrics import bulk, graph_alignment
from afterword.metrics.alignment import COSTS, KINDS, Rules, unit_edits
from afterword.metrics.corpus import align_pair
from afterword.text.markup import mark_alternatives

WORDS = ["a", "b", "é", "eightchr", "eightchrs", "longer-than-sixteen-1", "longer-than-sixteen-2"]


def textbook(a, b, costs, allowed=lambda i, j: True):
    """Return the cost, and the edits as sclite breaks ties."""
    miss, gap = COSTS[costs]

    def diagonal(i, j):
        return table[i - 1][j - 1] + miss * (a[i - 1] != b[j - 1]) if allowed(i - 1, j - 1) else 1e9

    table = [[gap * (i + j) for j in range(len(b) + 1)] for i in range(len(a) + 1)]
    for i, j in itertools.product(range(1, len(a) + 1), range(1, len(b) + 1)):
        table[i][j] = min(diagonal(i, j), table[i - 1][j] + gap, table[i][j - 1] + gap)
    i, j, edits = len(a), len(b), []
    while i or j:
        if i and j and table[i][j] == diagonal(i, j):
            i, j = i - 1, j - 1
            edits += [("replace", i, j)] * (a[i] != b[j])
        elif j and table[i][j] == table[i][j - 1] + gap:
            j -= 1
            edits.append(("insert", i, j))
        else:
            i -= 1
            edits.append(("delete", i, j))
    return table[-1][-1], edits[::-1]


def pairs(count, longest, seed=0):
    generator = random.Random(seed)
    for _ in range(count):
        said = generator.choices(WORDS, k=generator.randint(0, longest))
        kept = generator.choice([0, 0.5, 0.9])
        noisy = (
            [word] if generator.random() < kept else generator.choices(WORDS, k=generator.randint(0, 2))
            for word in said
        )
        yield said, [*itertools.chain(*noisy), *generator.choices(WORDS, k=generator.randint(0, 1))]


def in_bulk(cases, costs):
    texts = ["\n".join(" \t".join(words) for words in side) for side in zip(*cases, strict=True)]
    lengths, rows = bulk.align_lines(*texts, len(cases), costs)
    assert lengths.tolist() == [len(a) for a, _ in cases]
    return [[(KINDS[k], i, j) for _, k, i, j in rows[rows[:, 0] == line][::-1]] for line in range(len(cases))]


def test_counts_equal_the_textbook_distance():
    for a, b in pairs(200, 9):
        if a:
            result = score(" ".join(a), " ".join(b), normalizer="none")
            assert result.errors == textbook(a, b, "unit")[0]
            assert result.correct + result.substitutions + result.insertions == len(b)


def test_in_bulk_the_edits_are_rapidfuzzs():
    cases = [*pairs(1000, 12), *pairs(100, 400)]
    assert in_bulk(cases, "unit") == [unit_edits(a, b) for a, b in cases]


def test_long_texts_get_the_edits_of_their_words():
    for a, b in pairs(12, 3000):
        for odd in ("z", "a\x1bb", "long" * 100):
            found = score(" ".join([*a, odd]), "\t".join(b), normalizer="none").aligned
            assert (found.lengths[0], found[0].edits) == (len(a) + 1, unit_edits([*a, odd], b))


def test_sclites_costs_and_ties():
    cases = [*pairs(300, 10), *pairs(10, 90)]
    expected = [textbook(a, b, "sclite")[1] for a, b in cases]
    assert in_bulk(cases, "sclite") == expected
    assert [align_pair(" ".join(a), " ".join(b), Rules("sclite")).edits for a, b in cases] == expected
    assert [score("a b c d e", "d e x y z", costs=costs).errors for costs in COSTS] == [5, 6]


@pytest.mark.parametrize("costs", COSTS)
def test_a_corpus_counts_as_its_utterances_do(costs):
    cases = [(" ".join(a) + " z", " ".join(b)) for a, b in pairs(120, 10)]
    cases += [("a\x1bb c", "a b c"), ("a b " * 300, "b a a " * 100), ("a\0", "a"), ("\ud800 a", "a")]
    whole = score(*zip(*cases * 40, strict=True), normalizer="none", costs=costs)
    alone = [score(*case, normalizer="none", costs=costs).aligned[0] for case in cases]
    assert list(whole.aligned) == alone * 40


def branching(generator, size, depth=0):
    """Return a text with alternatives, and all its readings."""
    parts = []
    for _ in range(size):
        if depth < 2 and generator.random() < 0.3:
            branches = [branching(generator, generator.randint(0, 2), depth + 1) for _ in range(2)]
            text = " / ".join(text or "@" for text, _ in branches)
            parts.append((f"{{ {text} }}", [each for _, readings in branches for each in readings]))
        else:
            parts.append((word := generator.choice("abc"), [[word]]))
    readings = itertools.product(*(readings for _, readings in parts))
    return " ".join(text for text, _ in parts), [list(itertools.chain(*each)) for each in readings]


@pytest.mark.parametrize("costs", COSTS)
def test_alternatives_equal_the_best_of_all_readings(costs):
    generator = random.Random(1)
    for _ in range(150):
        (ours, readings), (theirs, their_readings) = branching(generator, 4), branching(generator, 3)
        found = align_pair(mark_alternatives(ours), mark_alternatives(theirs), Rules(costs))
        assert list(found.reference) in readings and list(found.hypothesis) in their_readings
        best = min(textbook(a, b, costs)[0] for a in readings for b in their_readings)
        assert sum(COSTS[costs][edit.kind != "replace"] for edit in found.edits) == best


@pytest.mark.parametrize("rules", [Rules(), Rules("sclite"), Rules("sclite", merge_compounds=True)])
def test_blocks_and_pruning_change_nothing(monkeypatch, rules):
    generator = random.Random(2)
    for size in [0, 1] * 10:
        parts = [branching(generator, 1)[0] for _ in range(80)]
        other = [part if generator.random() < 0.8 else generator.choice(["ab", "", "c c"]) for part in parts]
        other = [part for part in other if size or "{" not in part]
        sides = [mark_alternatives(" ".join(side)).split() for side in (parts, other)]
        with monkeypatch.context() as patch:
            patch.setattr(graph_alignment, "_WORTH_PRUNING", 10**9)
            expected = graph_alignment.align_graphs(*sides, rules)
        with monkeypatch.context() as patch:
            patch.setattr(graph_alignment, "_BLOCK_CELLS", 300)
            patch.setattr(graph_alignment, "_KEPT_ROWS", 3)
            assert graph_alignment.align_graphs(*sides, rules) == expected


def test_words_align_only_when_their_times_overlap(monkeypatch):
    monkeypatch.setattr(graph_alignment, "_BLOCK_CELLS", 60)
    generator = np.random.default_rng(0)
    for a, b in pairs(200, 14):
        starts = [np.sort(generator.uniform(0, 10, len(x))) + generator.normal(0, 1, len(x)) for x in (a, b)]
        ours, theirs = (np.stack([x, x + generator.uniform(0, 2, len(x))], 1) for x in starts)
        overlap = (ours[:, None, 0] < theirs[:, 1]) & (theirs[:, 0] < ours[:, None, 1])
        found = graph_alignment.align_graphs(a, b, Rules(), (ours, theirs))
        assert len(found.edits) == textbook(a, b, "unit", overlap.item)[0]


@pytest.mark.parametrize("costs", COSTS)
@pytest.mark.slow
def test_130000_words_are_exact_in_linear_memory(costs):
    said = [f"w{i % 5003}" for i in range(130_000)]
    written = [
        ["x"] if i % 100 == 0 else [] if i % 100 == 30 else [word, "y"] if i % 100 == 60 else [word]
        for i, word in enumerate(said)
    ]
    texts = " ".join(said), " ".join(itertools.chain(*written))
    score("a b", "a", costs=costs)
    tracemalloc.start()
    result = score(*texts, normalizer="none", costs=costs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result.substitutions, result.deletions, result.insertions) == (1300, 1300, 1300)
    assert peak < 250e6


def test_a_million_utterances():
    result = score(["a b c", "d e"] * 500_000, ["a c", "d x"] * 500_000, normalizer="none")
    assert (result.deletions, result.substitutions, result.reference_words) == (500_000, 500_000, 2_500_000)


@pytest.mark.parametrize(
    ("reference", "hypothesis", "errors", "words"),
    [
        ("the data base is up", "the database is up", 0, 5),
        ("nonetheless it is", "none the less it was", 1, 3),
        ("ice cream cone", "icecream cone", 0, 3),
        ("take 5 6 times", "take 56 times", 2, 4),
        ("a b", "x", 2, 2),
    ],
)
def test_compounds_are_merged_on_request(reference, hypothesis, errors, words):
    result = score(reference, hypothesis, merge_compounds=True)
    assert (result.errors, result.reference_words) == (errors, words)
    assert score(reference, hypothesis).errors > 0


def test_markup_is_text_unless_asked_for():
    reference = "i (uh) { want to / wanna } go"
    assert score(reference, "i wanna go", normalizer="none").reference_words == 9
    result = score(reference, "i wanna go", alternatives=True)
    assert (result.errors, result.reference_words) == (0, 4)
    assert score(reference, "i er want to go", alternatives=True).substitutions == 1
    assert score("* < ( {", "* < ( x", normalizer="none").errors == 1
    assert [
        score("th- -ing", "the going", normalizer="lower", fragments=f).errors for f in (False, True)
    ] == [2, 0]
