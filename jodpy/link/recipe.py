"""What a script is built from. It stands in the script's header, so that the build can be repeated."""

import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple

_LISTS = ("define", "external", "require", "carry", "include", "beside", "declare")


class Recipe(NamedTuple):
    names: Sequence[str] = ()
    main: str = ""
    define: Sequence[str] = ()  # NOUN=VALUE
    external: Sequence[str] = ()
    require: Sequence[str] = ()
    minimized: bool = False
    carry: Sequence[str] = ()  # packages and modules that travel as files, even if they could be linked
    include: Sequence[str] = ()  # globs of data files that travel
    beside: Sequence[str] = ()  # modules whose `__file__` lies beside the built file
    declare: Sequence[str] = ()  # `MODULE:LINE keep`: what a `# jod:` comment on that line would say
    python: str = ""  # an interpreter or an environment's folder; it differs by machine, so no header has it

    def command(self) -> str:
        """The `jod` command that builds it, on one line."""
        options = [("main", self.main)] if self.main else []
        options += [(option, value) for option in _LISTS for value in getattr(self, option)]
        words = [*self.names, *(word for option, value in options for word in (f"--{option}", value))]
        return shlex.join(["jod", "compj" if self.minimized else "mls", *map(_escaped, words)])

    @classmethod
    def from_command(cls, command: str) -> "Recipe":
        _, verb, *escaped = shlex.split(command)
        words = iter(word.encode("latin-1", "backslashreplace").decode("unicode_escape") for word in escaped)
        given: dict[str, Any] = {key: [] for key in ("names", "main", *_LISTS)}
        for word in words:
            is_option = word.startswith("--") and word[2:] in given
            given[word[2:] if is_option else "names"].append(next(words, "") if is_option else word)
        given["main"] = "".join(given["main"][:1])
        return cls(minimized=verb == "compj", **given)


def _escaped(word: str) -> str:
    return "".join(
        letter if letter.isprintable() and letter != "\\" else letter.encode("unicode_escape").decode()
        for letter in word
    )
