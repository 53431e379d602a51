"""Calendar dates in any spelling, and the evidence for which number is the day."""

import re
from collections.abc import Iterable
from datetime import date

from trajseg_db.errors import InputError

ORDERS = {"day-first": "dmy", "month-first": "mdy", "year-first": "ymd"}
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)
}
_FILLERS = {name[:length] for name in _WEEKDAYS.split() for length in (3, 9)}
_FILLERS |= {"st", "nd", "rd", "th", "of", "at", "t", "年", "月", "日"}
_TOKEN = re.compile(r"[0-9]+|[^\W0-9_]+|[^\s/.,_-]")


def readings(text: str) -> dict[str, date]:
    """The date that lower-case text means under each order that makes it a date."""
    tokens = [token for token in _TOKEN.findall(text[:60]) if token not in _FILLERS]
    if len(tokens) == 1 and len(tokens[0]) == 8:
        tokens = [tokens[0][:4], tokens[0][4:6], tokens[0][6:]]
    if len(tokens) != 3:
        return {}
    found = {order: day for order, fields in ORDERS.items() if (day := _date(tokens, fields))}
    if found and (len(tokens[0]) == 4 or any(token in _MONTH_NUMBERS for token in tokens)):
        return dict.fromkeys(ORDERS, next(iter(found.values())))  # 12-Sep-15 is how spreadsheets write 2015
    return found


def latest_year() -> int:
    """That two digits can stand for, since no fix is from the future."""
    return date.today().year + 1


def _date(tokens: list[str], fields: str) -> date | None:
    year, month, day = (tokens[fields.index(field)] for field in "ymd")
    month = str(_MONTH_NUMBERS.get(month, month))
    if not re.fullmatch(r"(\d\d|\d{4}) \d\d? \d\d?", f"{year} {month} {day}", re.ASCII):
        return None
    century = 0 if len(year) == 4 else 1900 if 2000 + int(year) > latest_year() else 2000
    try:
        return date(century + int(year), int(month), int(day))
    except ValueError:
        return None


class DateOrder:
    """The orders that fit every date seen so far in a column."""

    def __init__(self, given: str | None) -> None:
        self.is_given = given is not None
        self.orders = [given] if given else list(ORDERS)
        self.witness = ""  # the last date that ruled an order out

    def learn(self, texts: Iterable[str]) -> None:
        if self.is_given:
            return
        for text in texts:
            possible = readings(text)
            fitting = [order for order in self.orders if order in possible]
            if possible and not fitting:
                raise InputError(
                    f"the dates {self.witness!r} and {text!r} have day and month in different orders. "
                    "Mend the file, or pass --time-format day-first or month-first to reject the others."
                )
            if possible and fitting != self.orders:
                self.orders, self.witness = fitting, text

    def doubt(self, texts: Iterable[str]) -> str | None:
        """What to tell the user if a date still has two meanings."""
        for text in texts if len(self.orders) > 1 else ():
            meanings = {order: day for order, day in readings(text).items() if order in self.orders}
            if len(set(meanings.values())) > 1:
                choices = " or ".join(
                    f"--time-format {order} ({day.day} {day:%B %Y})" for order, day in meanings.items()
                )
                return f"nothing shows which number of the date {text!r} is the day. Pass {choices}."
        return None

    def read(self, text: str) -> date | None:
        return readings(text).get(self.orders[0])


def refuse_if_half_swapped(texts: Iterable[str]) -> None:
    """A spreadsheet that expects the other order swaps the days up to the 12th, and leaves the rest as text."""
    converted, left = [], []
    for text in texts:
        if iso := re.match(r"\d{4}-(\d\d)-(\d\d)", text):
            converted.append((int(iso[1]), int(iso[2]), iso[0]))
        elif typed := re.match(r"(\d\d?)[/.-](\d\d?)[/.-]\d+", text):
            left.append((max(int(typed[1]), int(typed[2])), typed[0]))
    swapped = [text for month, day, text in converted if month != day]
    if swapped and left and all(day <= 12 for _, day, _ in converted) and min(left)[0] > 12:
        raise InputError(
            f"a spreadsheet seems to have swapped day and month in dates like {swapped[0]!r}, and left those like "
            f"{left[0][1]!r} as text. Import the original file, or pass --time-format day-first or month-first "
            "if both are right."
        )
