"""Contractions, written out. A possessive is not one: "john's" stays as it is."""

import functools

from afterword.text.steps import Rewritten, Text, Words, pairs, word_set

_FIXED = pairs("""
    can't | cannot = can not; won't = will not; shan't = shall not; let's = let us; y'all = you all
    gonna = going to; wanna = want to; gotta = got to; oughta = ought to; hafta = have to; tryna = trying to
    kinda = kind of; sorta = sort of; outta = out of; lotta = lot of; lemme = let me; gimme = give me
    dunno = do not know; imma | i'ma = i am going to; c'mon = come on; y'know = you know; d'you = do you
    woulda = would have; coulda = could have; shoulda = should have; cuz | coz = because
    ain't = ain't
""")
_ENDINGS = pairs("'re = are; 've = have; 'll = will; 'm = am")
# After these, or before those, 's is never a possessive.
_SUBJECTS = word_set("it he she that there here what who where when why how everything nothing something")
_NEVER_POSSESSED = word_set("been got a an going gonna my your our their his her too quite")
_NOUN_FOLLOWS = word_set(
    "a the this that good common root main likely underlying probable possible real only"
)
_ADVERBS = word_set("not never just already always also only ever really actually definitely probably")
# After these, 's is "has". Participles that are as often passive ("it's done") are left out.
_AFTER_HAS = word_set("been got gotten had become happened come")
_AFTER_HAD = _AFTER_HAS - {"come", "become"} | word_set("""
    better gone done seen taken given known heard made said told left found thought written eaten forgotten
    brought bought lost met spent
""")
_PEOPLE = word_set("i you he she it we they")
_OBJECTS = word_set("it them him me us my your his our their")
_NOT_PARTICIPLES = word_set("need feed succeed proceed exceed bleed speed shed embed indeed")


def expand(text: Text) -> None:
    text.rewrite({word for word in text.vocabulary if "'" in word} | {*_FIXED, "cause"}, _expanded)


def _expanded(words: Words, i: int) -> Rewritten:
    if words[i] == "cause":  # the verb and the noun are not followed by a subject
        clipped = (
            words[i + 1].partition("'")[0] in ("i", "we", "they", "he", "she")
            and words[i - 1] not in _NOUN_FOLLOWS
        )
        return (i + 1, ["because"]) if clipped else None
    if not words[i].endswith(("'s", "'d")):
        return i + 1, _parts(words[i], "")
    at = i + 2 if words[i + 1] in _ADVERBS else i + 1
    transitive = _is_participle(words[at]) and words[at] != "better" and words[at + 1] in _OBJECTS
    return i + 1, _parts(words[i], "been" if transitive else words[at])  # "he's taken it" is not passive


def _is_participle(word: str) -> bool:
    return word in _AFTER_HAD or (word.endswith("ed") and word not in _NOT_PARTICIPLES)


@functools.lru_cache(1 << 14)
def _parts(word: str, following: str) -> list[str]:
    if word in _FIXED:
        return _FIXED[word].split()
    stem, mark, ending = word.rpartition("'")
    if word.endswith("n't") and len(word) > 3:
        return [word[:-3], "not"]
    if mark + ending in _ENDINGS:
        return [*_parts(stem, "have"), _ENDINGS[mark + ending]] if len(stem) < 20 else [word]
    if mark and ending == "s" and (stem in _SUBJECTS or following in _NEVER_POSSESSED):
        return [stem, "has" if following in _AFTER_HAS else "is"]
    if mark and ending == "d" and (stem in _SUBJECTS or stem in _PEOPLE):
        asks = stem in ("how", "where", "why", "what") and following in _PEOPLE
        return [stem, "did" if asks else "had" if _is_participle(following) else "would"]
    return [word]
