"""Finds the records in a document that has a tree of names."""

from utils.errors import UserError

from etl.pieces import Source


def same_path(path: str, wanted: str) -> bool:
    """Tell whether a path ends as the user has written it, with slashes or dots.

    >>> same_path("result/items", "result.items"), same_path("shop/items/item", "/item"), same_path("items", "s")
    (True, True, False)
    """
    return f"/{path}".replace(".", "/").endswith("/" + wanted.replace(".", "/").strip("$/"))


def only_path(chosen: list[str], known: list[str], source: Source) -> str:
    """Give the one path to a document's records, or ask for it."""
    if len(chosen) == 1:
        return chosen[0]
    wanted = source.options.get("records")
    cause = f"it has no one list of records at {wanted}" if wanted else "it is unclear where its records are"
    raise UserError(cause, f"Choose with --records: {', '.join(known[:20]) or 'it has none'}.", source.place)
