"""One spelling for each word: American for British, and one way to write some compounds and initials."""

import re

from afterword.text.english.initials import LETTERS, join_letters
from afterword.text.steps import Replacements, Rewritten, Text, Words, pairs

_VARIANTS = pairs("""
    ph d = phd; ok = okay
    alright = all right; per cent = percent; til = till; e mail = email; e mails = emails
    wi fi = wifi; health care = healthcare; o clock | oclock = o'clock; any more = anymore; & = and
    grey = gray; greys = grays; tyre = tire; tyres = tires; cheque = check; cheques = checks
    programme = program; programmes = programs; aeroplane = airplane; aeroplanes = airplanes; kerb = curb
    aluminium = aluminum; jewellery = jewelry; pyjamas = pajamas; moustache = mustache; cosy = cozy
    ageing = aging; judgement = judgment; judgements = judgments; acknowledgement = acknowledgment
    storey = story; storeys = stories; gaol = jail; yoghurt = yogurt; doughnut = donut; doughnuts = donuts
    enrol = enroll; enrolment = enrollment; fulfil = fulfill; fulfils = fulfills; fulfilment = fulfillment
    instalment = installment; instalments = installments; skilful = skillful; wilful = willful
    distil = distill; instil = instill; woollen = woolen; omelette = omelet; draught = draft
    draughts = drafts; chilli = chili; manoeuvre = maneuver; manoeuvres = maneuvers; manoeuvred = maneuvered
    manoeuvring = maneuvering; practise = practice; practises = practices; practised = practiced
    practising = practicing; focussed = focused; focussing = focusing; adviser = advisor; advisers = advisors
    artefact = artifact; artefacts = artifacts; mediaeval = medieval; encyclopaedia = encyclopedia
    speciality = specialty; catalogue = catalog; catalogues = catalogs; analogue = analog; dialog = dialogue
    tonne = ton; tonnes = tons; gramme = gram; grammes = grams; milligramme = milligram
    milligrammes = milligrams; kilogramme = kilogram; kilogrammes = kilograms; microgramme = microgram
    microgrammes = micrograms; nought = naught; licenced = licensed; connexion = connection; whisky = whiskey
    axe = ax; mould = mold; moulds = molds; moulded = molded; mouldy = moldy; plough = plow; ploughed = plowed
    ploughing = plowing; marvellous = marvelous; tranquillity = tranquility; enquiry = inquiry
    enquiries = inquiries; enquire = inquire; enquired = inquired
""")
_PHRASES = Replacements(_VARIANTS)

_OUR = """
    arb ard arm behavi cand clam col dol endeav fav ferv flav harb hon hum lab neighb od parl ranc rig rum sav
    savi demean enam splend succ tum val vap vig
"""
_RE = "cent met lit fib theat calib lust meag sab scept somb spect sepulch goit tit och"
_DOUBLED_L = """
    travel cancel label model signal counsel fuel level marvel quarrel dial equal total channel tunnel jewel
    rival duel shovel panel pedal spiral funnel swivel unravel
"""
_SYLLABLES = pairs("""
    haem = hem; aemi = emi; anaesth = anesth; paed = ped; gynaec = gynec; faec = fec; caesare = cesare
    caec = cec; aetiol = etiol; oedem = edem; oesoph = esoph; oestrog = estrog; oestrad = estrad; rrhoe = rrhe
    pnoe = pne
    foet = fet; coeli = celi; homoeo = homeo; palaeo = paleo; sulph = sulf; leuco = leuko; sceptic = skeptic
""")
# Verbs whose "ise" is not the suffix, and which Americans spell with s too.
_ALWAYS_ISE = (
    *("vis", "cis", "wis", "pris", "mis", "guis", "ais", "ois", "uis", "vertis", "chastis", "franchis"),
    *(
        "despis",
        "merchandis",
        "expertis",
        "paradis",
        "treatis",
        "sunris",
        "moonris",
        "mortis",
        "ellis",
        "practis",
        "denis",
        "louis",
    ),
)
_ALWAYS_IZE = ("imis", "omis", "icis", "tivis", "temis", "ormis", "amis", "thmis")


def _after(stems: str, letters: str) -> str:
    """Match `letters` after any stem. Starting at the letters makes it quick to search a vocabulary."""
    return f"{letters}(?:{'|'.join(f'(?<={stem}{letters})' for stem in stems.split())})"


_RULES = [
    (
        rf"{_after(_OUR, 'our')}(?=(?:ed|ing|er|ful|less|abl[ey]|ite|al|ally|hood|ly|y|iz.*)?'?s?$)",
        "or",
    ),
    (rf"{_after(_RE, 're')}(?=(?:s|'s)?$)", "er"),
    (r"red(?<=centred)$", "ered"),
    (rf"{_after(_DOUBLED_L, 'l')}(?=(?:ed|ing|[eo]r'?s?)$)", ""),
    (rf"{_after('defe offe lice prete', 'nce')}(?=(?:s|less)?$)", "nse"),
    (r"lys(?=(?:e|ed|ing|er|ers)$)", "lyz"),
]
_ISE = re.compile(r"is(?=(?:e|es|ed|ing|ers?|able|ation'?s?|ational)$)", re.MULTILINE)


def americanize(text: Text) -> None:
    respelled = _respellings("\n".join(text.vocabulary))

    def rule(words: Words, i: int) -> Rewritten:
        word = words[i]
        if word in LETTERS and words[i + 1][0] in LETTERS and words[i + 1][1:] in ("", "'s"):
            end, joined = join_letters(words, i) or (i + 1, [word])
            return end, [_VARIANTS.get(each, each) for each in joined]
        return (i + 1, [respelled[word]]) if word in respelled else _PHRASES.match(words, i)

    text.rewrite(_PHRASES.first_words.union(respelled, LETTERS), rule)


def _respellings(vocabulary: str) -> dict[str, str]:
    american = _ISE.sub(_ize, vocabulary)
    for pattern, new in _RULES:
        american = re.sub(pattern, new, american, flags=re.MULTILINE)
    for old, new in _SYLLABLES.items():
        american = american.replace(old, new)
    both = zip(vocabulary.split("\n"), american.split("\n"), strict=True)
    return {old: new for old, new in both if old != new and old not in _VARIANTS}


def _ize(match: re.Match[str]) -> str:
    stem = match.string[match.string.rfind("\n", 0, match.start()) + 1 : match.end()]
    suffix = (len(stem) > 5 or stem == "ionis") and (
        not stem.endswith(_ALWAYS_ISE) or stem.endswith(_ALWAYS_IZE)
    )
    return "iz" if suffix and not stem.endswith(("promis", "premis")) else "is"
