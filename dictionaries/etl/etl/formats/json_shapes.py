"""Finds the records in a parsed JSON document: in a list, under their keys, or laid out as rows or columns."""

from collections.abc import Iterator
from typing import Any

from utils.errors import UserError
from utils.options import comma_list

from etl.formats.paths import only_path, same_path
from etl.pieces import Source
from etl.values import BadRow, shown


def nodes(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield a JSON value and all that its objects hold, each after its path.

    >>> dict(nodes({"result": {"items": []}}, "top"))
    {'top': {'result': {'items': []}}, 'top/result': {'items': []}, 'top/result/items': []}
    """
    yield path, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from nodes(item, f"{path}/{key}".lstrip("/"))


def all_are(kind: type, values: Any) -> bool:
    """Tell whether there are values, and all are of one type."""
    return set(map(type, values)) == {kind}


def is_table(value: Any) -> bool:
    """Tell whether an object may hold several records: one under each key, or a column under each.

    >>> is_table({"a": {"n": 1}, "b": {"n": 2}}), is_table({"a": [1, 2], "b": [3, 4]}), is_table({"a": {"n": 1}})
    (True, True, False)
    """
    if not isinstance(value, dict) or len(items := list(value.values())) < 2:
        return False
    if all_are(list, items):
        return len(set(map(len, items))) == 1 and len(items[0]) > 1
    records = [item for item in items if isinstance(item, dict)]
    return len(set().union(*records)) < sum(map(len, records))  # some have a field in common


def entry_records(entries: dict[str, Any], source: Source) -> list[Any]:
    """Make a record of each entry of an object, with its key. Entries that are all lists are columns."""
    if all_are(list, entries.values()):
        if len(set(map(len, entries.values()))) > 1:
            raise UserError("its lists differ in length, so they are not columns", "Check --records.", source.place)
        return [dict(zip(entries, row, strict=True)) for row in zip(*entries.values(), strict=True)]
    name, taken = "key", {field.lower() for item in entries.values() if isinstance(item, dict) for field in item}
    while name in taken:
        name = f"_{name}"
    return [{name: key, **item} if isinstance(item, dict) else item for key, item in entries.items()]


def named_rows(items: list[Any], source: Source, own_names: Any = None) -> list[Any]:
    """Make records of a list of lists, with the names in --columns or the document's own. Any other list stays."""
    if not all_are(list, items):
        return items
    names = comma_list(source.options.get("columns")) or own_names
    if not (isinstance(names, list) and all_are(str, names) and len(set(names)) == len(names)):
        raise UserError("its rows are lists, whose values have no names", "Name them with --columns.", source.place)
    return [
        dict(zip(names, row, strict=True))
        if len(row) == len(names)
        else BadRow(f"it has {len(row)} values for {len(names)} columns")
        for row in items
    ]


def json_records_path(found: dict[str, Any], source: Source) -> str:
    """Choose the path of a document's records, or ask for it. `*` is an object's entries, and `.` the whole."""
    lists = {path: items for path, items in found.items() if isinstance(items, list)}
    records = [path for path, items in lists.items() if dict in map(type, items)]
    grids = [path for path, items in lists.items() if all_are(list, items)]
    objects = {f"{path}/*".lstrip("/"): value for path, value in found.items() if isinstance(value, dict)}
    tables = [path for path, value in objects.items() if is_table(value)]
    if wanted := source.options.get("records"):
        named = [path for path in (*lists, *objects) if same_path(path, wanted)]
        chosen = [wanted] if wanted == "." or wanted in named else named
    elif records:
        chosen = records
    elif len(grids) == 1 and names_path(grids[0]) in lists:
        chosen = grids
    elif grids or tables:
        chosen = []
    else:
        chosen = records = [path for path, items in lists.items() if not items] or ["."]
    return only_path(chosen, [*records, *grids, *(f"'{path}'" for path in tables), "'.' for one record"], source)


def names_path(path: str) -> str:
    """Give the path at which the names for a list of lists stand, as pandas and many services write them.

    >>> names_path("result/data"), names_path("data")
    ('result/columns', 'columns')
    """
    return f"{path.rpartition('/')[0]}/columns".lstrip("/")


def wrapped_records(document: Any, source: Source) -> list[Any]:
    """Find the records in a JSON object, and show what else it has. With none, it is one record."""
    found = dict(nodes(document))
    if (path := json_records_path(found, source)) == ".":
        return [document]
    if path in found:
        records = named_rows(found[path], source, found.get(names_path(path)))
    else:
        records = entry_records(found[path[:-2]], source)
    for other, value in found.items():
        is_within = other == path or (path not in found and other.startswith(path[:-1]))
        is_names = other == names_path(path) and records is not found.get(path)
        if not (isinstance(value, dict) or is_within or is_names):
            source.note(f"{source.place}: left out, beside the records: {other} = {shown(value)}")
    return records
