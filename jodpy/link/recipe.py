"""What a script is built from. It stands in the script's header, so that the build can be repeated."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

_LISTS = ("define", "external", "require")


class Recipe(NamedTuple):
    names: Sequence[str] = ()
    main: str = ""
    define: Sequence[str] = ()  # NOUN=VALUE
    external: Sequence[str] = ()
    require: Sequence[str] = ()
    minimized: bool = False

    def command(self) -> str:
        """The `jod` command that builds it, on one line."""
        options = [("main", self.main)] if self.main else []
        options += [(option, value) for option in _LISTS for value in getattr(self, option)]
        words = [*self.names, *(word for option, value in options for word in (f"--{option}", value))]
        escaped = (
            "".join(c if c.isprintable() and c != "\\" else c.encode("unicode_escape").decode() for c in word)
            for word in words
        )
        return shlex.join(["jod", "compj" if self.minimized else "mls", *escaped])

    @classmethod
    def from_command(cls, command: str) -> "Recipe":
        _, verb, *escaped = shlex.split(command)
        words = iter(word.encode("latin-1", "backslashreplace").decode("unicode_escape") for word in escaped)
        given: dict[str, list[str]] = {key: [] for key in ("names", "main", *_LISTS)}
        for word in words:
            is_option = word.startswith("--") and word[2:] in given
            given[word[2:] if is_option else "names"].append(next(words, "") if is_option else word)
        main = "".join(given.pop("main")[:1])
        return cls(given["names"], main, given["define"], given["external"], given["require"], verb == "compj")
