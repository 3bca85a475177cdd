"""Reads numbers as people write them: 1.234,50 and $1,200.50 and (12.50)."""

import re
from decimal import Decimal

# What may stand beside a number without changing it: a currency's sign or code, or a percent sign.
UNIT = (
    r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪฿%]|zł|Kč|kr\.?|AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|HUF|INR|JPY|KRW|MXN|NOK|NZD|PLN"
    r"|SEK|SGD|TRY|USD|ZAR)"
)
# A number with its sign and unit. Which of its marks is the decimal one is not yet known.
NUMERAL = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+\u2212])?(?:(?P<before>{UNIT})\s*(?P<inner>[-\u2212(])?)?"
    r"(?P<digits>[0-9](?:[0-9]|[.,'\u2019 \xa0\u202f](?=[0-9]))*+\.?|\.[0-9]++)(?P<power>[eE][-+]?[0-9]{1,3})?"
    rf"(?:\s?(?P<after>{UNIT}))?(?P<close>[-)]| ?[CD][Rr])?"
    rf"|(?P<zero>{UNIT}\s*-|-\s*{UNIT})"  # as a spreadsheet's accounting format shows it
)
# Digits with each decimal mark, grouped in thousands or in the Indian way.
DIGITS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}([^\d{mark}])\d{{3}}(?:\2\d{{3}})*{indian})(?:[{mark}](\d*))?")
    for mark, indian in {".": r"|[1-9]\d?(?:,\d\d)+,\d{3}", ",": ""}.items()
}


def number_readings(text: str) -> tuple[dict[str, str], str]:
    """Give what a number means with each decimal mark that fits it, and its unit.

    The key "" stands for any mark, and "plain" for a number that is written as programs write it. A credit, as
    in `20.00 CR`, is given as negative: a caller that stores it must ask whether it is.

    >>> number_readings("1.234,50 €"), number_readings("($12)"), number_readings("1O")
    (({',': '1234.50'}, '€'), ({'': '-12'}, '$'), ({}, ''))
    >>> number_readings("1.000")
    ({'.': '1.000', ',': '1000', 'plain': '1.000'}, '')
    """
    if not (found := NUMERAL.fullmatch(text)) or (found["before"] and found["after"]):
        return {}, ""
    if found["zero"]:
        return {"": "0"}, text.replace("-", "").strip()
    signs = "".join(filter(None, found.group("open", "sign", "inner", "close"))).replace("\u2212", "-")
    signs = signs.strip().upper()
    if signs not in ("", "+", "-", "()", "CR", "DR"):
        return {}, ""
    readings = {}
    for mark, pattern in DIGITS.items():
        if parts := pattern.fullmatch(found["digits"]):
            number = (re.sub(r"\D", "", parts[1]) or "0") + (f".{parts[3]}" if parts[3] else "")
            number = format(Decimal(number + found["power"]), "f") if found["power"] else number
            readings[mark] = f"-{number}" if signs in ("-", "()", "CR") else number
    if len(readings) == 2 and readings["."] == readings[","]:
        readings = {"": readings["."]}
    elif re.fullmatch(r"[-+]?\d*\.\d*(?:[eE].*)?", text):
        readings["plain"] = readings["."]
    return readings, found["before"] or found["after"] or ""


def number_size(number: str) -> tuple[int, int]:
    """Count the digits before and after the point of a number in plain spelling.

    >>> number_size("-12.50"), number_size("0.5")
    ((2, 2), (0, 1))
    """
    whole, _, fraction = number.lstrip("-").partition(".")
    return len(whole) - (whole == "0"), len(fraction)
