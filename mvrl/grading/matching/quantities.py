"""Keys that are a number, perhaps with a tolerance and a unit, and numbers and units as students write them."""

from dataclasses import dataclass
from fractions import Fraction

import regex
from text_to_num import alpha2digit

from mvrl.grading.matching.words import HALF, HEDGED, MOST, RIGHT, UNMATCHED, WRONG, Mark, folded, objection, own_words
from mvrl.io.formats.numerals import readings

_DENOMINATORS = {"half": 2, "halve": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "eighth": 8, "tenth": 10}
_SPOKEN_FRACTION = regex.compile(
    rf"\b(?:(?P<count>a|one|two|three|four|five|six|seven|eight|nine)[ -](?P<part>{'|'.join(_DENOMINATORS)})s?|half)\b"
)
_NUMBER = regex.compile(
    r"""(?<![\w^.]|\^-)(?P<sign>[-+]\ ?)?(?P<currency>\p{Sc}\ ?)?
    (?: (?:(?P<whole>\d{1,30})\ (?:and\ )?)?(?P<above>\d{1,30})\ ?/\ ?(?P<below>0*[1-9]\d{0,30})(?![.,]?\d)
      | 10\^(?P<power>[-+]?\d{1,3})
      | (?P<digits>\d{1,3}(?:[ ']\d{3}){1,9}(?:[.,]\d{1,30})?|\d{0,30}(?:[.,]\d{1,30}){1,9}|\d{1,60})
        (?:(?:e|\ ?[x×*·]\ ?10\^)(?P<power>[-+]?\d{1,3}))?
    )(?!\d)(?P<percent>\ ?(?:%|per\ ?cent\b))?""",
    regex.VERBOSE | regex.IGNORECASE,
)
_SCALES = {"thousand": 3, "million": 6, "billion": 9}
_SCALED = regex.compile(rf"(?<=\d) ({'|'.join(_SCALES)})\b")
_PLUS_MINUS = r"(?:±|\+/?-)\s*"
_TOLERANCE = regex.compile(rf"\(?{_PLUS_MINUS}([\d.,/]+(?:e-?\d+)?\s*%?)\)?")
_UNIT = regex.compile(r"[\p{L}\p{Sc}°][\p{L}\p{Sc}°/^·*.\d-]*( [\p{L}/^\d]+){0,2}")
# Digits that are a code (007), algebra (2x) or a place (3rd), and a number after its word (Apollo 11).
_NOT_A_QUANTITY = regex.compile(r"0\d+|-?\d+(\pL|st|nd|rd|th)\b.*|\pL.*\d.*")
_HARMLESS = {"about", "approximately", "approx", "around", "roughly", "exactly", "equals", "=", "~", "≈"}
_NAMED_RESULT = regex.compile(r"^(\pL\w*) ?= ?")
_TWO_READINGS = "a comma or point that may mark decimals or thousands"
_ROUNDING_ERROR = Fraction(1, 20)  # at most this much of the value, which takes two significant digits
_PREFIXES = dict(zip(["peta", "tera", "giga", "mega", "kilo", "centi", "milli", "micro", "nano", "pico"], "PTGMkcmμnp"))
_NAMED = {
    **{"metre": "m", "meter": "m", "gram": "g", "litre": "L", "liter": "L", "second": "s", "newton": "N", "joule": "J"},
    **{"watt": "W", "volt": "V", "ampere": "A", "amp": "A", "hertz": "Hz", "pascal": "Pa", "byte": "B", "bit": "b"},
}
_UNPREFIXED = {
    **{"minute": "min", "hour": "h", "per": "/", "degree": "°", "celsius": "C", "fahrenheit": "F", "kelvin": "K"},
    **{"dollar": "$", "euro": "€", "squared": "2"},
}
_NAME = regex.compile(rf"(?i)({'|'.join(_PREFIXES)})?({'|'.join(_NAMED | _UNPREFIXED)})s?")
_TAKE_PREFIXES = {*_NAMED.values(), "Ω", "F", "C", "eV", "Wh", "Ah", "mol", "Sv", "Bq", "bps", "Bps", "bit"}
# Without petametres, 3 PM is 3 pm.
_SYMBOLS = {prefix + symbol for prefix in ("", *_PREFIXES.values()) for symbol in _TAKE_PREFIXES} - {"Pm"} | {
    *("M", "mM", "μM", "nM", "S", "mS", "h", "H", "K", "Nm", "t", "T", "cal", "Cal", "kcal"),
}
# A lone letter up to H, or T, is an option, an article or "true", unless a number stands before it.
_MAY_BE_A_SYMBOL = regex.compile(r"(?i)\pL{2,}|(?<=\d ?|/)\pL|[^\P{L}a-ht]")


@dataclass(frozen=True)
class Numeral:
    """A number as written. Its values are exact, so that the edge of a tolerance is inside it."""

    value: Fraction
    other_value: Fraction | None  # of 1,234 or 1.234, where the comma marks decimals
    last_place: Fraction | None  # 0.01 for 3.14; None for a whole number or a fraction
    is_percent: bool


def find_numbers(text: str) -> tuple[list[Numeral], str]:
    """The numbers of a tidied text, and what is left of it without them.

    >>> numbers, rest = find_numbers("1 1/2 cups")
    >>> numbers[0].value, rest
    (Fraction(3, 2), 'cups')
    """
    numerals = []

    def take(match: regex.Match) -> str:
        numeral = _read(match)
        if numeral is None:
            return match[0]
        numerals.append(numeral)
        return f" {match['currency'] or ''} "

    rest = _NUMBER.sub(take, _in_digits(text))
    return numerals, rest.strip()


def _in_digits(text: str) -> str:
    def as_fraction(match: regex.Match) -> str:
        count = alpha2digit((match["count"] or "a").replace("a", "one"), "en", threshold=0)
        return f"{count}/{_DENOMINATORS[match['part'] or 'half']}"

    text = regex.sub(r"[−–]|\b(minus|negative) ", "-", text.casefold()).replace("\N{FRACTION SLASH}", "/")
    text = _SCALED.sub(lambda match: f"e{_SCALES[match[1]]}", text)
    text = regex.sub(r"\ba (?=hundred|thousand|million)", "one ", _SPOKEN_FRACTION.sub(as_fraction, text))
    # Word by word, a unit would turn into a number: the library reads "second" as 2nd and "o" as 0.
    pieces = regex.split(r"\b(seconds?|o)\b", text)
    pieces[::2] = [alpha2digit(piece, "en", threshold=0) for piece in pieces[::2]]
    return "".join(pieces)


def _read(match: regex.Match) -> Numeral | None:
    sign = -1 if (match["sign"] or "").startswith("-") else 1
    scale = Fraction(10) ** int(match["power"] or 0) / (100 if match["percent"] else 1)
    if match["below"]:
        value = int(match["whole"] or 0) + Fraction(int(match["above"]), int(match["below"]))
        return Numeral(sign * scale * value, None, None, bool(match["percent"]))
    plain = readings(match["digits"] or "1")
    if not plain:
        return None
    values = [sign * scale * Fraction(each) for each in plain]
    decimals = len(plain[0].partition(".")[2])
    last_place = scale / 10**decimals if decimals else None
    return Numeral(values[0], values[-1] if values[-1] != values[0] else None, last_place, bool(match["percent"]))


class Quantity:
    """A key such as `0.75`, `3/4`, `9.8 m/s^2` or `3.14 ± 0.01`.

    >>> key = Quantity.read("0.75 ± 0.01", "How much?")
    >>> [key.judge(answer).share for answer in ("3/4", "75 %", "0,76", "0.77")]
    [1.0, 1.0, 1.0, 0.0]
    """

    def __init__(self, number: Numeral, unit: str, tolerance: Fraction | None, prompt: str, names: list[str]) -> None:
        self._number, self._unit, self._tolerance, self._prompt = number, folded(unit), tolerance, prompt
        self._names = names  # the x of "x = 4", if the key has one

    @classmethod
    def read(cls, key: str, prompt: str, tolerance: str = "") -> "Quantity | None":
        """The key, if it has this form. A tolerance within it goes before `tolerance`."""
        if stated := _TOLERANCE.search(key):
            key, tolerance = _TOLERANCE.sub("", key).strip(), stated[1]
        names, key = _NAMED_RESULT.findall(key.casefold()), _NAMED_RESULT.sub("", key)
        numbers, rest = find_numbers(key)
        unit = rest.strip(" .")
        if len(numbers) != 1 or _NOT_A_QUANTITY.fullmatch(key) or (unit and not _UNIT.fullmatch(unit)):
            return None
        if unit and not regex.search(r"^\W*\d", key):  # "first out" and "One Direction" are words
            return None
        return cls(numbers[0], unit, _read_tolerance(tolerance, numbers[0]) if tolerance else None, prompt, names)

    def judge(self, answer: str) -> Mark:
        """Compare the answer's number, then its unit."""
        numbers, rest = find_numbers(_NAMED_RESULT.sub("", answer))
        words = [word for word in folded(rest.strip(" .!")) if word not in _HARMLESS]
        marks = [self._judge_value(number) for number in numbers]
        if not any(mark.share for mark in marks):
            is_plain = len(numbers) == 1 and (self._has_unit(words) or not own_words(words, self._prompt))
            is_converted = bool(self._unit and words) and not self._has_unit(words)
            return marks[0] if is_plain and not is_converted else UNMATCHED
        if refusal := objection(words):
            return refusal
        if not all(mark.share for mark in marks):
            return Mark(1.0, "the key after some working") if marks[-1].share and "=" in answer else HEDGED
        if len(numbers) == 1 and self._is_copied(answer, numbers[0]):
            return Mark(1.0, "as the question has it")
        if len({*self._names, *_NAMED_RESULT.findall(answer.casefold())}) > 1:
            marks.append(Mark(1.0, "another name before the equals sign"))
        marks.append(self._judge_unit(words))
        return min(marks, key=lambda mark: (mark.share, not mark.doubt))

    def _judge_value(self, number: Numeral) -> Mark:
        key = self._number
        if self._is_close(number.value, key.value):
            return RIGHT
        if number.other_value is not None and self._is_close(number.other_value, key.value):
            return Mark(1.0, _TWO_READINGS)
        if key.other_value is not None and self._is_close(number.value, key.other_value):
            return Mark(0.0 if number.value.denominator == 1 else 1.0, _TWO_READINGS)  # 1 is hardly 1,000
        if number.is_percent != key.is_percent:
            as_the_key_has_it = number.value * 100 if number.is_percent else number.value / 100
            if self._is_close(as_the_key_has_it, key.value):
                is_asked = regex.search(r"%|per ?cent", self._prompt, regex.IGNORECASE)
                return RIGHT if is_asked else Mark(HALF, "a per cent sign too many or too few")
        if self._tolerance is None and (_rounds_to(key.value, number) or _rounds_to(number.value, key)):
            return Mark(1.0, "rounded differently")
        return WRONG

    def _is_close(self, value: Fraction, key: Fraction) -> bool:
        return abs(value - key) <= (self._tolerance or 0)

    def _is_copied(self, answer: str, number: Numeral) -> bool:
        """Asked to simplify 6/8, a student must not get away with 6/8."""
        is_another_form = number != self._number or "/" in answer
        return is_another_form and answer in [word.strip("?.,:") for word in self._prompt.split()]

    def _has_unit(self, words: list[str]) -> bool:
        return _in_symbols(self._unit) in (_in_symbols(words), _in_symbols(own_words(words, "")))

    def _judge_unit(self, words: list[str]) -> Mark:
        if self._has_unit(words):
            return RIGHT
        if not self._unit:
            is_formula = any(not regex.match(r"[\w\p{Sc}]", word) for word in words)
            has_more = is_formula or own_words(words, self._prompt)
            return Mark(1.0, "the key with a unit or other words") if has_more else RIGHT
        if words:
            return Mark(HALF, "another unit, or another spelling of it")
        return Mark(MOST, "no unit") if own_words(self._unit, self._prompt) else RIGHT


def _in_symbols(words: list[str]) -> str:
    """A unit in one spelling: "kilometres per hour" as km/h, and "apples" as apple."""
    singular = (regex.sub(r"(?<=\pL{3})s$", "", in_symbols(word).casefold()) for word in words)
    return "".join(singular)


def _read_tolerance(text: str, key: Numeral) -> Fraction:
    numbers, rest = find_numbers(regex.sub(f"^{_PLUS_MINUS}", "", text))
    if len(numbers) != 1 or rest or numbers[0].value < 0:
        raise ValueError(f"The tolerance {text!r} is not a number like 0.05 or a percentage like 2%.")
    tolerance = numbers[0]
    if key.is_percent:  # 50% ± 2% and 50% ± 2 both mean 48% to 52%
        return tolerance.value if tolerance.is_percent else tolerance.value / 100
    return tolerance.value * abs(key.value) if tolerance.is_percent else tolerance.value


def _rounds_to(value: Fraction, rounded: Numeral) -> bool:
    if rounded.last_place is None:
        return False
    return abs(value - rounded.value) <= rounded.last_place / 2 <= _ROUNDING_ERROR * abs(rounded.value)


def in_symbols(word: str) -> str:
    """A word with a unit's name as its symbol.

    >>> in_symbols("Megawatts"), in_symbols("apples")
    ('MW', 'apples')
    """
    name = _NAME.fullmatch(word)
    return _PREFIXES.get((name[1] or "").lower(), "") + (_NAMED | _UNPREFIXED)[name[2].lower()] if name else word


def judge_capitals(key: str, answer: str) -> Mark:
    """Compare the symbols that differ only in their capitals. That is harmless unless it could make another unit.

    >>> [judge_capitals("5 MW", answer).share for answer in ("5 mW", "5 mw", "5 megawatts")]
    [0.5, 1.0, 1.0]
    """
    wanted, given = ([in_symbols(word) for word in _MAY_BE_A_SYMBOL.findall(text)] for text in (key, answer))
    typed = {symbol.casefold(): symbol for symbol in given if symbol not in wanted}
    mark = RIGHT
    for symbol in wanted:
        if symbol not in given and (other := typed.get(symbol.casefold())):
            meant, read = _units_meant(symbol), _units_meant(other)
            if meant and not meant & read:
                return Mark(HALF, "other capitals, which make another unit")
            if len(meant | read) > 1:
                mark = Mark(1.0, "other capitals")
    return mark


def _units_meant(symbol: str) -> set[str]:
    """The unit that a symbol is, or else those that it would be in other capitals."""
    symbol = regex.sub(r"^(.?)l$", r"\1L", symbol)  # both stand for the litre
    return {symbol} if symbol in _SYMBOLS else {each for each in _SYMBOLS if each.casefold() == symbol.casefold()}
