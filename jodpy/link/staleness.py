"""Says how a script on disk differs from what would be built now."""

from jodpy.errors import BadSource
from jodpy.link import header
from jodpy.source.analyse import analyse

_NAMES_SHOWN = 12


def compare(old: str, new: str) -> tuple[str, str]:
    """`fresh`, `edited` or `stale`, with the words that differ."""
    if not header.is_unedited(old):
        return "edited", "it does not match its fingerprint"
    if old == new:
        return "fresh", ""
    try:
        before, after = _statements(old), _statements(new)
    except BadSource as error:
        return "stale", error.cause
    changed = [name for name in {**after, **before} if before.get(name) != after.get(name)]
    more = f" and {len(changed) - _NAMES_SHOWN} more" if len(changed) > _NAMES_SHOWN else ""
    return "stale", ", ".join(changed[:_NAMES_SHOWN]) + more or "its header or order changed"


def _statements(script: str) -> dict[str, list[str]]:
    """The text that makes each name of a script."""
    texts: dict[str, list[str]] = {}
    for part in analyse(script).outline.parts:
        lines = script[part.start : part.end].splitlines()
        text = "\n".join(line for line in lines if not line.startswith("# ---- ")).strip()
        other = "imports" if part.kind in ("import", "future") else "top-level statements"
        for name in [other] if part.kind == "main" else (*part.binds, *part.changes) or [other]:
            texts.setdefault(name, []).append(text)
    return texts
