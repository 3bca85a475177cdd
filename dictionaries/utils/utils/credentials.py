"""Tells which variables and settings hold secrets."""

import re

from utils.secrets import url_secrets

# The name of a variable or a setting whose value is a secret. The shell's PWD is none, nor is a name such as
# pass_count, whose value would be masked wherever the data has it.
SECRET_NAME = re.compile(
    r"(?i)(passw|passphrase|secret(?!ar)|token(?!i[sz]|s\b)|credential|(api|access|private)_?key"
    r"|(?<![a-z])(?!(?-i:^PWD$))(?<!first_)(?<!second_)(pass|pwd?|auth(?!_user$))(?![a-z]))"
    r"(?![a-z]*[_-](count|total|rate|limit|size|length|number|date|file|path|dir|table|column|type|mode)$)"
)


def named_secrets(name: str, value: str) -> list[str]:
    """List what to mask of a named value: all of it if the name is a secret's, or else the passwords in its URLs.

    One of under four characters is left out, since masking it would garble other text and hide nothing.

    >>> named_secrets("API_KEY", "abcd"), named_secrets("db", "x://ann:" + "tiger@host"), named_secrets("pass", "1")
    (['abcd'], ['tiger'], [])
    """
    found = [value] if SECRET_NAME.search(name) else [each for word in value.split() for each in url_secrets(word)]
    return [each for each in found if len(each) > 3]
