"""The errors that jodpy reports to users. Anything else that is raised is a bug."""

from collections.abc import Iterable, Sequence

NO_SUCH_FILE = "there is no such file or folder"


class JodError(Exception):
    """A failure with a cause, a remedy and, where there is one, a place."""

    exit_code = 1

    def __init__(self, cause: str, remedy: str = "", place: str = "") -> None:
        super().__init__(cause, remedy, place)
        self.cause, self.remedy, self.place = cause, remedy, place

    def __str__(self) -> str:
        text = f"{self.place}: {self.cause}" if self.place else self.cause
        return f"{text}\n{self.remedy}" if self.remedy else text


class UsageError(JodError):
    """The command was called in a way that can never work."""

    exit_code = 2


class BadSource(JodError):
    """A file that cannot be read as Python or as a notebook."""


class UnknownName(JodError):
    """A name that no open dictionary holds."""


class AmbiguousName(JodError):
    """A name that stands for several stored things."""


class Refusal(JodError):
    """A build that could not keep the linker's promise."""


class Refusals(Refusal):
    """Several faults that stop one build."""

    def __init__(self, refusals: Sequence[Refusal]) -> None:
        by_remedy: dict[str, list[str]] = {}
        for refusal in refusals:
            by_remedy.setdefault(refusal.remedy, []).append(str(JodError(refusal.cause, place=refusal.place)))
        lines = [line for remedy, causes in by_remedy.items() for line in (*causes, f"  {remedy}") if line.strip()]
        super().__init__(f"{len(refusals)} faults stop the build", "\n".join(lines))
        self.refusals = refusals


class FileEdited(Refusal):
    """A build from stored code whose file was edited after its put."""


def first_few(items: Sequence[str], most: int = 3) -> str:
    """`a, b, c and 9 more`."""
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if items[most:] else "")


def first_lines(items: Sequence[str], most: int = 20) -> str:
    """An indented list to follow a colon, cut short if it is long."""
    more = [f"and {len(items) - most:,} more"] if items[most:] else []
    return "".join(f"\n  {line}" for line in (*items[:most], *more))


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence naming the known names whose ending is close to `name`, or nothing."""
    import difflib

    depth = name.count(".") + 1
    by_ending: dict[str, list[str]] = {}
    for full in known:
        by_ending.setdefault(".".join(full.split(".")[-depth:]), []).append(full)
    endings = difflib.get_close_matches(name, by_ending, n=4, cutoff=0.7)
    close = [full for ending in endings for full in sorted(by_ending[ending])][:6]
    return f"Did you mean {', '.join(close)}? " if close else ""
