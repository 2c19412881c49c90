"""Tells a phone number from other figures, by its form and the words beside it.

phonenumbers judges only single candidates here. Its own search of a text is slow, and it knows neither the words nor
the many real numbers that are written without their country.
"""

import re
from functools import lru_cache

_DATE = r"(?:(?:19|20)[0-9]{2}([-./])[01]?[0-9]\1[0-3]?[0-9]|[0-3]?[0-9]([-./])[0-3]?[0-9]\2(?:19|20)[0-9]{2})"
_SOMETHING_ELSE = re.compile(
    rf"(?:.* )?{_DATE}(?: .*)?"
    r"|(?:(?:25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])(?:\.|$)){4}"  # an IP address
    r"|[0-9]+\.[0-9]{1,3}|[0-9]\.[0-9]+|[0-9]{1,3}(?:\.[0-9]{3}){2,3}(?<=000)"  # a decimal, or thousands
    r"|(?:1[5-9]|20)[0-9]{2} ?[-/] ?(?:1[5-9]|20)[0-9]{2}"  # years
    r"|(?:[0-9]{1,3} ?)?\((?:19|20)[0-9]{2}\) [0-9]{1,4}-[0-9]{1,4}"  # a year and pages
    r"|[012]?[0-9]\.[0-5][05] ?- ?[012]?[0-9]\.[0-5][05]|[01][0-9][03]0 ?- ?[012][0-9][03]0"  # opening hours
    r"|[0-9]{3}-[0-9]{2}-[0-9]{4}"  # a US Social Security number
)
# Ways of grouping that little but a phone is written in.
_PHONE_FORM = re.compile(
    r"(?:(?:00)?1[ .-])?[2-9][0-9]{2}([.-])[0-9]{3}\1[0-9]{4}"
    r"|(?:[0-9]{1,3} ?)?\([0-9]{2,5}\)[ -]?[0-9][0-9 .-]{5,11}"
    r"|0[1-9](?:([ .-])[0-9]{2})(?:\2[0-9]{2}){3}"
)
_REGIONS = ("US", "GB", "BR")
_NOT_BEFORE = frozenset("#$£€¥_")


def is_phone(text: str, start: int, end: int, digits: str, near: str | None, cut: bool) -> bool:
    written = text[start:end]
    if len(digits) > 15 or (start and text[start - 1] in _NOT_BEFORE and near != "phone"):
        return False
    if "+" in written:
        if _SOMETHING_ELSE.fullmatch(written.lstrip("(+")) and written.count(".") == 1:
            return False
        return (near == "phone" and not cut) or _dialable("+" + digits, cut)
    if _SOMETHING_ELSE.fullmatch(written) or (text[end : end + 1] in (",", ":") and text[end + 1 : end + 2].isdigit()):
        return False
    if near == "phone":
        return True
    if written.startswith("00") and not written.isdecimal() and near is None and _dialable("+" + digits[2:], True):
        return True
    if _PHONE_FORM.fullmatch(written):
        return near is None or "(" in written or _dialable(digits, True)
    return near is None and not written.isdecimal() and 10 <= len(digits) <= 13 and _grouped_as_dialled(written, digits)


@lru_cache(maxsize=1024)
def _dialable(number: str, surely: bool) -> bool:
    """Say whether a number is of a length that its country uses or, `surely`, in a range that it has assigned."""
    import phonenumbers  # Most texts never pay for this import.

    try:
        parsed = phonenumbers.parse(number, _REGIONS[0])
    except phonenumbers.NumberParseException:
        return False
    return phonenumbers.is_valid_number(parsed) if surely else phonenumbers.is_possible_number(parsed)


@lru_cache(maxsize=1024)
def _grouped_as_dialled(written: str, digits: str) -> bool:
    """Say whether a number is valid in a country whose language we read, and ends in the group that it does there."""
    import phonenumbers

    groups = re.findall(r"[0-9]+", written)
    if len(groups) > 4 or len(groups[-1]) not in (3, 4, 6):
        return False
    for region in _REGIONS:
        try:
            parsed = phonenumbers.parse(digits, region)
        except phonenumbers.NumberParseException:
            continue
        if phonenumbers.is_valid_number(parsed):
            usual = re.findall(r"[0-9]+", phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.NATIONAL))
            if usual[0] == groups[0] or usual[-2:] == groups[-2:]:
                return True
    return False
