"""Units of measure and of money, by the ways in which they are written."""

from typing import NamedTuple

from afterword.text.steps import pairs


class Unit(NamedTuple):
    one: str
    many: str

    def after(self, one: bool) -> list[str]:
        return (self.one if one else self.many).split()


def _units(table: str) -> dict[str, Unit]:
    """Read "mg = milligram*", where the star stands for the plural's s."""
    return {
        short: Unit(name.replace("*", ""), name.replace("*", "s")) for short, name in pairs(table).items()
    }


MASSES = _units("mg | mgs = milligram*; mcg | μg | ug = microgram*; ng = nanogram*; gm = gram*")
MASSES |= _units("kg | kgs = kilogram*")
VOLUMES = _units("ml | mls = milliliter*; dl = deciliter*; mcl | μl = microliter*")
LENGTHS = _units("mm = millimeter*; cm = centimeter*; km | kms = kilometer*; nm = nanometer*")
AMOUNTS = _units("mmol = millimole*; μmol | umol = micromole*; nmol = nanomole*; meq = milliequivalent*")
CURRENCIES = _units("$ = dollar*; £ = pound*; € = euro*; ₹ = rupee*; ¥ = yen; ¢ = cent*")

# Their names agree with the number before them, so that "a 5 mg dose" is "a five milligram dose".
MEASURES = MASSES | VOLUMES | LENGTHS | AMOUNTS | CURRENCIES | {"ft": Unit("foot", "feet")}
MEASURES |= _units("""
    lb | lbs = pound*; oz = ounce*; tsp = teaspoon*; tbsp = tablespoon*; ° = degree*; kcal = kilocalorie*
    kb = kilobyte*; mb = megabyte*; gb = gigabyte*; kw = kilowatt*
""")
# A lone letter is a unit only straight after digits.
LETTERS = _units("g = gram*; l = liter*; m = meter*")
OTHERS = _units("""
    % = percent; mph = mile* per hour; kph | kmh = kilometer* per hour; bpm = beat* per minute
    rpm = revolution* per minute; mmhg = millimeter* of mercury; iu = international unit*; hz = hertz
    khz = kilohertz; mhz = megahertz; ghz = gigahertz; kwh = kilowatt hour*; sec | secs = second*
    min | mins = minute*; hr | hrs = hour*; wk | wks = week*; yr | yrs = year*
""")

ABBREVIATED = MEASURES | OTHERS
BY_NAME = {name: unit for unit in (MEASURES | LETTERS).values() for name in unit}
SMALL_CHANGE = {
    "dollar": Unit("cent", "cents"),
    "euro": Unit("cent", "cents"),
    "pound": Unit("penny", "pence"),
}
