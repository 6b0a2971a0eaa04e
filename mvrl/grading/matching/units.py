"""Units of measure: their names as symbols, and the capitals that tell a milliwatt from a megawatt."""

import regex

from mvrl.grading.matching.words import HALF, RIGHT, Mark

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
