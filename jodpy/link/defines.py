"""Values from `--define` and from a group's header, which replace stored nouns."""

import ast
from collections.abc import Sequence

from jodpy.errors import Refusal, UsageError
from jodpy.link.signature import CONVERTERS, Meanings, kind_of_value
from jodpy.program.graph import Statement, Symbol, Unit
from jodpy.program.resolve import Resolver


def apply_header(resolver: Resolver, header: Unit, skip: Sequence[tuple[Unit, str]]) -> None:
    """Each name that the header assigns stands in for the stored noun of that name, if there is one."""
    for name in dict.fromkeys(name for statement in header.statements for name in statement.part.binds):
        nouns = _nouns(resolver, name)
        if len(nouns) > 1:
            options = " or ".join(f"{unit.label}.{name}" for unit in nouns)
            raise Refusal(
                f"the header defines {name}, which could replace {options}",
                f"Rename one of them, or use `--define MODULE.{name}=VALUE`.",
            )
        if nouns and (nouns[0], name) not in skip:
            resolver.replacements[nouns[0], name] = resolver.own_symbol(header, name)


def apply_defines(resolver: Resolver, defines: Sequence[str]) -> dict[str, tuple[Unit, Symbol]]:
    """Apply each NOUN=VALUE. For a dict, that may list the keys to keep. Returns each one's module and symbol."""
    symbols = {}
    for given, equals, value in (define.partition("=") for define in defines):
        name = given.rpartition(".")[2]
        if not equals or not name.isidentifier():
            raise UsageError(f"--define {given!r} is not NOUN=VALUE", "Write it like `--define BATCH_SIZE=500`.")
        nouns = _nouns(resolver, given)
        if len(nouns) != 1:
            options = " or ".join(f"{unit.label}.{name}" for unit in nouns)
            cause = (
                f"--define {given} could be {options}" if nouns else f"--define {given}: the script has no such noun"
            )
            raise UsageError(cause, "`jod ls --kind noun` lists the stored nouns.")
        stored = nouns[0].sites[name][0][0]
        table = getattr(stored.syntax.root, "value", None)
        if isinstance(table, ast.Dict) and not value.lstrip().startswith("{"):
            stored.omitted = _other_entries(stored, table, given, [key.strip() for key in value.split(",")])
            symbols[given] = nouns[0], resolver.own_symbol(nouns[0], name)
            continue
        unit = resolver.loader.generated(
            "--define", f"{name} = {_value(resolver, value, stored, given)}  # set by --define\n"
        )
        resolver.loader.load_first(unit)
        resolver.replacements[nouns[0], name] = resolver.own_symbol(unit, name)
        symbols[given] = nouns[0], resolver.own_symbol(unit, name)
    return symbols


def _other_entries(stored: Statement, table: ast.Dict, given: str, chosen: list[str]) -> list[tuple[int, int]]:
    """Where the entries of a stored dict are that were not chosen. Without them, what only they need is dropped."""
    keys = [key for key in table.keys if isinstance(key, ast.Constant)]
    names = [str(key.value) for key in keys] if len(keys) == len(table.keys) else []
    if unknown := [name for name in chosen if name not in names]:
        remedy = f"Choose among {', '.join(names)}, or write a Python dict." if names else "Write a Python dict."
        raise UsageError(f"--define {given}: {unknown[0]!r} is not one of its keys", remedy)
    text, locator = stored.unit.text, stored.syntax.locator
    offsets = [*map(locator.start, keys), locator.end(table) - 1]
    *starts, last = (len(text[:offset].rstrip(" \t")) for offset in offsets)
    ends = [*starts[1:], last]
    return [(start, end) for name, start, end in zip(names, starts, ends, strict=True) if name not in chosen]


def _nouns(resolver: Resolver, given: str) -> list[Unit]:
    """The units that have a noun of this name or ending: loaded ones, else one that a function may import."""
    loader, name = resolver.loader, given.rpartition(".")[2]
    found = [
        unit
        for unit in loader.loaded
        if not unit.generated and f".{unit.label}.{name}".endswith(f".{given}") and _is_noun(unit, name)
    ]
    if found:
        return found
    dictionaries = loader.path.dictionaries
    words = [word for holder in dictionaries for word in (holder.word(given), *holder.words_ending(given)) if word]
    modules = [word.dictionary.module(word.module) for word in words if word.kind == "noun"]
    return [loader.unit(modules[0])] if len(modules) == 1 and modules[0] else []


def _is_noun(unit: Unit, name: str) -> bool:
    sites = unit.sites.get(name, ())
    return any(found is None and statement.part.kind in ("statement", "else") for statement, found in sites)


def _value(resolver: Resolver, text: str, stored: Statement, name: str) -> str:
    """Source for a value typed on the command line, in the type that the stored noun has."""
    old = stored.assigned_value()
    is_unset = old is None or (isinstance(old, ast.Constant) and old.value is None)
    kind = kind_of_value(old, Meanings(resolver, stored)) if old and not is_unset else None
    try:
        value, is_literal = ast.literal_eval(text), True
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        value, is_literal = text, False
    as_text = repr(value if isinstance(value, str) else text)  # `01234` and `1.10` are not numbers here
    scalar = kind.name if kind and not kind.collection and text != "None" else ""
    if scalar == "str":
        return as_text
    if "." in (converter := CONVERTERS.get(scalar, "")):
        module, _, rest = converter.partition(".")
        return f"__import__({module!r}).{rest}({as_text})"
    if (scalar == "bool" or kind is None) and text.lower() in ("true", "false"):
        return text.title()
    if (kind or isinstance(old, ast.Dict)) and (not is_literal or isinstance(value, str)):
        wanted = kind.collection or kind.name if kind else "dict"
        raise UsageError(f"--define {name}: {text!r} is not a Python {wanted}", "Write it as in the source.")
    return ast.unparse(ast.parse(text.strip(), mode="eval")) if is_literal else as_text
