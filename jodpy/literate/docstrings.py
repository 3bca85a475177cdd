"""Google, NumPy, Sphinx and plain docstrings as Markdown.

A docstring that is set as prose is left out of its listing, so none of its text may be lost. The
libraries that parse these styles drop what they do not understand; this only reshapes, and keeps
whatever is laid out by hand as it stands.
"""

import re
import textwrap
from collections.abc import Callable, Iterator
from itertools import groupby, takewhile

# Sections whose body is a list of names, each with a description.
_LISTS = frozenset(
    "args|arguments|parameters|params|keyword args|keyword arguments|other parameters|attributes|methods"
    "|raises|warns".split("|")
)
_NUMPY_LISTS = _LISTS | {"returns", "yields", "receives", "see also"}
_TEXTS = frozenset(
    "return|returns|yield|yields|note|notes|warning|example|examples|see also|references|todo".split("|")
)
_FIELD_TITLES = {
    **dict.fromkeys(("param", "parameter", "arg", "argument", "key", "keyword", "type"), "Parameters"),
    **dict.fromkeys(("var", "ivar", "cvar", "vartype"), "Attributes"),
    **dict.fromkeys(("raise", "raises", "except", "exception"), "Raises"),
    **dict.fromkeys(("return", "returns", "rtype"), "Returns"),
}
_TYPE_FIELDS = ("type", "vartype", "rtype")
_RULE = re.compile(r"([-=~^*])\1{2,}")
_FIELD = re.compile(r":(\w+)(?: ([^:`]+))?:(?: +|$)(.*)")
_DIRECTIVE = re.compile(r"\.\. ([\w-]+):: *(.*)")
_BULLET = re.compile(r"([-*+]|\d{1,3}[.)]) +")
_GOOGLE_ENTRY = re.compile(r"([*\w.]+) *(?:\((.*?)\))?:(?: +|$)(.*)")
_COLUMNS = re.compile(r"\S {3,}\S|[^\s.!?:] {2}\S|^\+-[-+]+$")


def as_markdown(docstring: str) -> str:
    return "\n\n".join(filter(None, _blocks(textwrap.dedent(docstring).split("\n"))))


def _blocks(lines: list[str]) -> Iterator[str]:
    lines = [line.rstrip() for line in lines]
    while lines:
        first, second = [*lines, ""][:2]
        if not first:
            del lines[0]
        elif first.startswith(("```", "~~~")) and first[:3] in lines[1:]:
            yield "\n".join(_take(lines, lines.index(first[:3], 1) + 1))
        elif first.startswith(">>>"):
            yield _fence(_take_while(lines, bool), "pycon")
        elif first.startswith(" "):
            yield _indented(_take_indented(lines))
        elif _RULE.fullmatch(first) and lines[2:3] == [first]:
            del lines[0]  # the line above a title
        elif _RULE.fullmatch(second):
            yield from _underlined(lines)
        elif _FIELD.match(first):
            yield from _fields(lines)
        elif directive := _DIRECTIVE.match(first):
            yield _directive(directive[1], directive[2], _take_hanging(lines)[1])
        elif _is_google_title(first, second):
            yield from _google_section(*_take_hanging(lines))
        elif _BULLET.match(first):
            yield "\n".join(_bullets(lines))
        else:
            yield _paragraph(lines)


def _take(lines: list[str], count: int) -> list[str]:
    taken, lines[:count] = lines[:count], []
    return taken


def _take_while(lines: list[str], test: Callable[[str], object]) -> list[str]:
    return _take(lines, len(list(takewhile(test, lines))))


def _take_indented(lines: list[str]) -> str:
    return textwrap.dedent("\n".join(_take_while(lines, lambda line: not line[:1].strip())))


def _take_hanging(lines: list[str]) -> tuple[str, str]:
    """A line, and the text that is indented below it."""
    return lines.pop(0), _take_indented(lines)


def _fence(lines: list[str], language: str = "") -> str:
    text = "\n".join(lines).strip("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _indented(text: str) -> str:
    if _BULLET.match(text) or _FIELD.match(text):
        return as_markdown(text)
    return _fence([text], "pycon" if text.startswith(">>>") else "")


def _paragraph(lines: list[str]) -> str:
    """Running text ends where the layout changes. Text in columns keeps its lines."""
    taken = [lines.pop(0)]
    while lines and lines[0][:1].strip() and not _starts_block(*[*lines, ""][:2]):
        taken.append(lines.pop(0))
    if lines and lines[0].startswith(" ") and not taken[-1].endswith((":", ".")):
        return _fence([*taken, *_take_while(lines, bool)])
    if any(map(_COLUMNS.search, taken)) and not taken[0].startswith("|"):
        return _fence([*taken, *_take_while(lines, bool)])
    return re.sub(r"(?:^| )::$|(?<=:):$", "", "\n".join(taken))  # reST's sign that an example follows


def _starts_block(line: str, following: str) -> bool:
    patterns = (_FIELD, _DIRECTIVE, _BULLET)
    is_title = _is_google_title(line, following) or _RULE.fullmatch(following)
    return line.startswith((">>>", "```")) or bool(is_title) or any(pattern.match(line) for pattern in patterns)


def _bullets(lines: list[str]) -> Iterator[str]:
    while lines and (bullet := _BULLET.match(lines[0])):
        head, body = _take_hanging(lines)
        yield _item(as_markdown(f"{head[bullet.end() :]}\n{body}"), bullet[1])


def _item(markdown: str, bullet: str = "-") -> str:
    return f"{bullet} {textwrap.indent(markdown, ' ' * (len(bullet) + 1)).lstrip()}"


def _entry(name: str, kind: str, text: str) -> str:
    """A parameter or the like, with its type and description."""
    head = " ".join(filter(None, [name and f"`` {name} ``", kind and (f"({kind})" if name else kind)]))
    description = as_markdown(text)
    if head and description:
        head += ":\n" if description.startswith(("```", "- ", "#")) else ": "
    return _item(head + description)


def _list(title: str, entries: list[str]) -> str:
    """A single entry follows its title on one line."""
    if len(entries) == 1 and not re.search(r"\n\s*(\n|```|- |#)|^- [`#-]{3}", entries[0]):
        return f"*{title}:* {entries[0][2:]}"
    return "\n".join([_title(title), *entries])


def _title(text: str) -> str:
    return f"###### {text}"


def _is_google_title(line: str, following: str) -> bool:
    return line.endswith(":") and line[:-1].lower() in _LISTS | _TEXTS and following.startswith(" ")


def _google_section(title: str, body: str) -> Iterator[str]:
    lines, entries = body.split("\n"), []
    while title[:-1].lower() in _LISTS and lines and (entry := _GOOGLE_ENTRY.match(lines[0])):
        entries.append(_entry(entry[1], entry[2] or "", f"{entry[3]}\n{_take_hanging(lines)[1]}"))
    yield _list(title[:-1], entries)
    yield from _blocks(lines)


def _underlined(lines: list[str]) -> Iterator[str]:
    title, entries = _take(lines, 2)[0], []
    while title.lower() in _NUMPY_LISTS and lines and lines[0][:1].strip() and not _starts_block(*[*lines, ""][:2]):
        head, body = _take_hanging(lines)
        name, _, kind = head.partition(" : ")
        is_name = kind or re.fullmatch(r"[*\w.]+(, [*\w.]+)*", name)
        entries.append(_entry(name, kind, body) if is_name else _entry("", head, body))
    yield _list(title, entries)


def _fields(lines: list[str]) -> Iterator[str]:
    """Sphinx's `:param name: text`, with each `:type name:` joined to its parameter."""
    fields: dict[tuple[str, str], list[str]] = {}
    while lines and (field := _FIELD.match(lines[0])):
        text, is_known = f"{field[3]}\n{_take_hanging(lines)[1]}", field[1] in _FIELD_TITLES
        kind, _, name = (field[2] or "").rpartition(" ")
        key = _FIELD_TITLES[field[1]] if is_known else field[1].capitalize(), name
        kinds, texts = fields.get(key, ["", ""])
        if field[1] in _TYPE_FIELDS:
            kind, text = f"{kind} {text}", ""
        fields[key] = [" ".join(f"{kinds} {kind}".split()), f"{texts}\n\n{text}"]
    for title, keys in groupby(fields, lambda key: key[0]):
        yield _list(title, [_entry(key[1], *fields[key]) for key in keys])


def _directive(name: str, argument: str, body: str) -> str:
    if name in ("code", "code-block", "sourcecode"):
        return _fence([body], argument.replace("`", ""))
    if name in ("math", "doctest", "testcode"):
        return _fence([argument, body])
    label = re.sub("^(version|see)(?=.)", r"\1 ", name).capitalize()
    return _title(label) + "\n\n" + as_markdown(f"{argument}\n{body}")
