"""Words for dates."""

from datetime import date

# The days of the week, in English whatever the locale.
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def weekday(day: date) -> str:
    """Name a date's day of the week.

    >>> weekday(date(2021, 8, 10))
    'Tuesday'
    """
    return WEEKDAYS[day.weekday()]
