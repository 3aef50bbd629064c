"""How often the 95% interval on a paired difference holds the truth, and how often it gives a verdict."""

import itertools

import numpy as np
from common import table

from afterword.stats.interval import choose_clusters, clusters_needed
from afterword.stats.paired import Tally, judge

TRIALS = 2000
UTTERANCES = 2620
generator = np.random.default_rng(0)


def test_set(speakers, unequal=False):
    """Return each utterance's speaker, its words, and its expected errors, which average 10%."""
    shares = generator.lognormal(0, 1.2, speakers) if unequal else generator.uniform(0.6, 1.4, speakers)
    who = np.repeat(np.arange(speakers), np.ceil(shares / shares.mean() * UTTERANCES / speakers).astype(int))
    words = generator.integers(5, 36, len(who))
    shape = 1 if unequal else 4
    return who, words, words * generator.gamma(shape, 0.1 / shape, speakers)[who]


def own_errors(who, expected, share, shape=8):
    """Errors that only one system makes. How many depends on the speaker."""
    return generator.poisson(expected * share * generator.gamma(shape, 1 / shape, who[-1] + 1)[who])


def judged(speakers, shares, unequal=False, by_speaker=True, shapes=(8, 8, 8, 8)):
    who, words, expected = test_set(speakers, unequal)
    clusters = choose_clusters(who.tolist() if by_speaker else None, None, len(who))
    common = generator.poisson(expected * 0.7)
    systems = [
        Tally(common + own_errors(who, expected, *each), words, clusters)
        for each in zip(shares, shapes, strict=False)
    ]
    return judge(list(itertools.combinations(systems, 2)))


def coverage(speakers, **settings):
    """The second system has a fifth fewer errors: 2 points."""
    intervals = (judged(speakers, (0.3, 0.1), **settings)[0].estimate.interval for _ in range(TRIALS))
    return np.mean([interval.low <= -0.02 <= interval.high for interval in intervals])


def verdicts(speakers, shares, **settings):
    trials = (judged(speakers, shares, **settings) for _ in range(TRIALS))
    return np.mean([any(pair.verdict != "undecided" for pair in pairs) for pairs in trials])


if __name__ == "__main__":
    cases = {
        "Coverage": coverage,
        "Coverage, resampling utterances": lambda n: coverage(n, by_speaker=False),
        "Coverage, very unequal speakers": lambda n: coverage(n, unequal=True),
        "False verdicts": lambda n: verdicts(n, (0.3, 0.3)),
        "False verdicts, resampling utterances": lambda n: verdicts(n, (0.3, 0.3), by_speaker=False),
        "False verdicts, very unequal speakers": lambda n: verdicts(n, (0.3, 0.3), unequal=True),
        "False verdicts, about 20 words change": lambda n: verdicts(n, (0.002, 0.002)),
        "False verdicts, both of those": lambda n: verdicts(n, (0.002, 0.002), unequal=True),
        "False verdicts, any pair of three systems": lambda n: verdicts(n, (0.3, 0.3, 0.3)),
        "False verdicts, one system's losses fall on few speakers": lambda n: verdicts(
            n, (0.3, 0.3), shapes=(8, 1)
        ),
    }
    sizes = (10, 40, 100)
    table(["Speakers", *sizes], [[name, *(f"{case(n):.1%}" for n in sizes)] for name, case in cases.items()])
    # A pilot's advice, tried out. More speakers of the same size mean more utterances.
    pilots = [judged(40, (0.3, 0.25))[0].estimate.standard_error for _ in range(200)]
    needed = int(np.median([clusters_needed(0.005, error, 40) for error in pilots]))
    UTTERANCES = UTTERANCES * needed / 40
    power = verdicts(needed, (0.3, 0.25))
    print(f"Half a point needs {needed} speakers, which give a verdict {power:.1%} of the time.")
