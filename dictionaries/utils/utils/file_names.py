"""Compares the names of files as people do."""

import re

# The extension of a file, or of the zip in `ZIP: MEMBER`.
EXTENSION = re.compile(r"(?i)\.[a-z][a-z0-9]*(?:\.(?:gz|zip))?(?=$|: )")


def name_stems(name: str) -> list[str]:
    """Split a name into its folders, its file and its member, less their extensions.

    >>> name_stems("in/may.zip: p_2021.05.03.csv.gz")
    ['in', 'may', 'p_2021.05.03']
    """
    return re.split(r"[/\\]|: ", EXTENSION.sub("", name))


def name_order(name: str) -> tuple[list[list[str | int]], str]:
    """Give a key that sorts the numbers in names by their value, and a name before those that extend it.

    >>> sorted(["p_10.csv", "p_9 (1).csv", "p_9.csv"], key=name_order)
    ['p_9.csv', 'p_9 (1).csv', 'p_10.csv']
    """
    stems = [re.split("([0-9]+)", stem) for stem in name_stems(name)]
    return [[int(part) if index % 2 else part for index, part in enumerate(stem)] for stem in stems], name


def extends_name(name: str, base: str) -> bool:
    """Tell whether a name is another, perhaps with more words or numbers before its extension.

    >>> extends_name("p_1-new.csv", "p_1.csv"), extends_name("p_10.csv", "p_1.csv"), extends_name("ab.csv", "a.csv")
    (True, False, False)
    """
    ours, theirs = ([re.findall(r"\d+|[^\W\d_]+", stem.casefold()) for stem in name_stems(one)] for one in (name, base))
    return len(ours) == len(theirs) and all(own[: len(other)] == other for own, other in zip(ours, theirs, strict=True))
