"""Chooses a column's kind and spelling from the forms of all its values.

A *form* is how one value is written. A *kind* is a type in no database's words, such as `decimal(15,2)`, and its
*family* is that without the sizes. A *group* holds the families that may share a column: all numbers, or all moments.
"""

from collections import Counter
from collections.abc import Collection

from etl.column_types import FLOAT_DIGITS
from etl.conversion import SPELLINGS, Conversion
from etl.survey import Form, Forms
from etl.values import MAX_DIGITS

# The forms that may share a column, under the name of their group.
GROUPS = {"date": "moment", "timestamp": "moment", "timestamptz": "moment"}
# The group of forms that each family of types takes, where that is not the family's own name.
GROUP_OF_TYPE = GROUPS | {"integer": "number", "decimal": "number", "float": "number"}


def group_of(form: Form) -> str:
    """Name the group of a value's form."""
    return GROUPS.get(form.family, form.family)


def filled_forms(forms: Forms) -> Forms:
    """Leave out the forms that stand for no value."""
    return Counter({form: count for form, count in forms.items() if form.family not in ("blank", "marker")})


def are_few(misfits: int, fits: int) -> bool:
    """Tell whether so many misfits are mistakes in a typed column, rather than a sign that it is text.

    >>> are_few(1, 2), are_few(1, 1), are_few(90, 1000), are_few(200, 1000)
    (True, False, True, False)
    """
    return 9 * misfits <= fits or (misfits <= 3 and 2 * misfits <= fits)


def column_group(forms: Forms) -> str:
    """Find the group that all but a few of a column's values are in: `string` if there is none, `null` if no values."""
    if not (filled := filled_forms(forms)):
        return "null"
    groups = Counter[str]()
    for form, count in filled.items():
        groups[group_of(form)] += count
    [(group, fits)] = groups.most_common(1)
    members = [form for form in filled if group_of(form) == group]
    if group in ("json", "binary") and len(groups) > 1:
        return "string"
    if group == "number" and has_codes(filled):
        return "string"
    is_sure = any(form.trait != "weak" and form.sizes for form in members)
    return group if is_sure and are_few(filled.total() - fits, fits) else "string"


def has_codes(forms: Forms) -> bool:
    """Tell whether a column's numbers are codes: some have a leading zero, and none has a fraction or a unit."""
    numbers = [form for form in forms if form.family == "number"]
    return any(form.trait == "code" for form in numbers) and all(
        not form.sizes[0].places + len(form.unit) for form in numbers
    )


def spelling_counts(forms: Forms, group: str) -> tuple[Counter[str], int]:
    """Count the values that each spelling can read, and all those whose meaning rests on the spelling."""
    counts, local = Counter[str](), 0
    for form, count in forms.items():
        if group_of(form) == group and form.sizes and form.sizes[0].spelling:
            counts.update({key: count for key, _, _ in form.sizes})
            local += count
    return counts, local


def choose_spellings(forms: Forms, group: str, stated: str | None, usual: Collection[str] = ()) -> tuple[str, ...]:
    """List the spellings that a column may have: the stated one, or else those that read the most values.

    A decimal point is taken without a question if one of the `usual` readings fits every number.

    >>> from etl.survey import survey_column
    >>> [choose_spellings(survey_column(texts), "number", None) for texts in (["1.000"], ["1.000", "2,5"])]
    [('.', ','), (',',)]
    """
    counts, local = spelling_counts(forms, group)
    if stated and (counts[stated] or not local):
        return (stated,)
    known = SPELLINGS["decimal" if group == "number" else "dates"]
    best = tuple(key for key in known if counts[key] == max(counts[other] for other in known))
    if local and counts["usual"] == local:
        return ("dmy",)  # every date has dots or a month's name
    return (".",) if local and any(counts[key] == local for key in usual) else best


def commonest_unit(forms: Forms) -> str:
    """Find the currency or percent sign that most of a column's numbers have, if any has one."""
    units = Counter[str]()
    for form, count in forms.items():
        units[form.unit] += count if form.unit else 0
    return max(units, key=units.__getitem__, default="")


def kind_for(forms: Forms, group: str, spellings: Collection[str], whole_digits: int = 0, places: int = 0) -> str:
    """Choose the narrowest kind of column for a group's values, with room for at least these digits.

    >>> from etl.survey import survey_column
    >>> [kind_for(survey_column(texts), "number", ["."]) for texts in (["12"], ["12", "0.250"], ["1e-50"])]
    ['integer', 'decimal(15,3)', 'float']
    """
    members = Counter({form: count for form, count in forms.items() if group_of(form) == group})
    for form in members:
        for key, whole, fraction in form.sizes:
            if not key or key in spellings:
                whole_digits, places = max(whole_digits, whole), max(places, fraction)
    if group == "number":
        if whole_digits + places > MAX_DIGITS:
            return "float" if any(form.trait in ("power", "float") for form in members) else "string"
        if not places and whole_digits <= 18:
            return "integer"
        return f"decimal({FLOAT_DIGITS if whole_digits + places <= FLOAT_DIGITS else MAX_DIGITS},{places})"
    if places > 6:
        return "string"  # no timestamp holds nanoseconds in every database
    if group != "moment":
        return group
    zoned = sum(count for form, count in members.items() if form.family == "timestamptz")
    if 2 * zoned > members.total():
        return "timestamptz"
    return "timestamp" if any(form.family == "timestamp" for form in members) else "date"


def needs_no_conversion(forms: Forms, conversion: Conversion) -> bool:
    """Tell whether a database can take all of a column's values as they are written."""
    return all(form_is_ready(form, conversion) for form in forms)


def form_is_ready(form: Form, conversion: Conversion) -> bool:
    """Tell whether the values of a form surely fit a column, and are spelled as its database reads them."""
    if not form.standard or form.family == "blank":
        return form.standard
    readable = [size for size in form.sizes if not size.spelling or size.spelling in conversion.spellings]
    if len(readable) != 1 or readable[0].spelling == "," or conversion.unit == "%":
        return False
    column, (_, whole, places) = conversion.type, readable[0]
    if form.family != "number":
        is_alike = column.engine != "sqlite" or form.family == "date"  # SQLite compares the text itself
        return is_alike and form.family == column.family and places <= (column.places or 0)
    if column.family == "integer":
        return not places and -(10**whole) in column.integers
    if column.family == "float":
        return whole + places <= (6 if column.size == 4 else FLOAT_DIGITS)
    fits = column.places is None or (places <= column.places and whole <= column.size - column.places)
    is_exact = column.engine != "sqlite" or (whole + places <= FLOAT_DIGITS and "text" not in column.name.lower())
    return column.family == "decimal" and fits and is_exact
