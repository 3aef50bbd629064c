"""Letters that are said one by one are written as one word: "m r i" is "mri"."""

import string

from afterword.text.steps import Rewritten, Words, word_set

LETTERS = frozenset(string.ascii_lowercase)

# "a" and "i" are words too, so at either end of a run they belong to it only in these.
_KNOWN = word_set("""
    usa la ucla fbi cia nsa fda nba mba ba gpa dna rna mrna psa hba eta cta mra tia mrsa ana ira nra hsa rsa
    mri bmi uti sti ssri ppi gi api ui roi kpi cpi hdmi ai am ad id it iv ip iq ie icu ibs ibd inr irs ibm ipo
    atm aws adhd asap amd aol att acl als alt ast ace afib ivf iud isp ios nda ebitda
""")


def join_letters(words: Words, i: int) -> Rewritten:
    """Join the run of letters that starts at `i`."""
    end = i
    while words[end] in LETTERS:
        end += 1
    ending = "'s" if words[end][1:] == "'s" and words[end][0] in LETTERS else ""
    letters = "".join(words[i:end]) + words[end][0] * bool(ending)
    if len(letters) < 2:
        return None
    lead, trail = (len(letters) - len(strip(letters, "ai")) for strip in (str.lstrip, str.rstrip))
    cuts = [(a, len(letters) - b) for a in range(min(lead, 2) + 1) for b in range(min(trail, 2) + 1)]
    first, last = next(((a, b) for a, b in cuts if letters[a:b] in _KNOWN), (lead, len(letters) - trail))
    name = letters[first:last]
    recited = name in string.ascii_lowercase and name != "cd"
    if recited or len(set(name)) < 2:  # the alphabet, or a stutter
        return end, words[i:end]
    joined = [*letters[:first], name, *letters[last:]]
    return end + bool(ending), [*joined[:-1], joined[-1] + ending]
