"""Words that tidy text."""

import re


def reb(text: str) -> str:
    """Collapse each run of blanks into one, and drop those at either end.

    >>> reb("  ada   lovelace ")
    'ada lovelace'
    """
    return re.sub(" +", " ", text).strip(" ")


def allwhitetrim(text: str) -> str:
    r"""Drop white space of every kind from both ends.

    >>> allwhitetrim("\t ada lovelace\u00a0\r\n")
    'ada lovelace'
    """
    return text.strip()
