"""Reflection that reaches modules: imports by name, `sys.modules`, and dotted names in strings."""

import ast
import re
from collections.abc import Iterator

from jodpy.program import reflective, stdlib
from jodpy.program.graph import Namespace, Symbol, Unit, Use, statement_of
from jodpy.program.patterns import ANY, NONE, WILDCARD, Pattern, filled_in
from jodpy.program.reflection.access import Access
from jodpy.program.reflection.reader import Reader, Reflection, Span, modules_matching
from jodpy.program.reflective import Kind
from jodpy.program.syntax import text_of
from jodpy.source.guards import last_name
from jodpy.source.model import READ, STORE
from jodpy.source.strings import dotted_name_in, templates

_GIVES_A_MODULE = ("importlib.import_module", "builtins.__import__", "importlib.__import__", "pytest.importorskip")
_TAKES_A_MODULE_NAME = ("importlib.util.find_spec", "runpy.run_module", "importlib.reload")
_SECTIONS = ("formatters", "filters", "handlers")  # of logging's settings, in which classes are named
# These are libraries too, and "rates.json" would otherwise name the `json` that a module `rates` imports.
_FILE_ENDINGS = ("csv", "html", "json", "pickle", "toml", "xml", "yaml")
_TAKES_A_DOTTED_NAME = ("pkgutil.resolve_name", "pydoc.locate", "unittest.mock.patch", "mock.patch")


def import_by_name(reader: Reader, use: Use, found: Reflection) -> Reflection:
    call, path = reader.call(use)
    takes_name = found.kind is Kind.RESOURCES or found.what in (*_GIVES_A_MODULE, *_TAKES_A_MODULE_NAME)
    if not (call and call.args and takes_name):
        is_own = call and found.kind is Kind.RESOURCES and not call.keywords
        return reader.in_unit(found, reader.own, Access(NONE)) if is_own else found._replace(modules=ANY, names=ANY)
    key = call.args[0]
    given = reader.uses_by_span.get(reader.span(key))
    if given and isinstance(given.symbol, Namespace) and not given.rest:
        return reader.in_unit(found, given.symbol.unit, Access(NONE))
    if found.kind is Kind.RESOURCES and given and (name := _constant_text(reader, given)):
        return reader.in_modules(found, Pattern((name,)))
    named = _absolute(reader, call, found.what)
    has_fromlist = found.what.endswith("__import__") and (call.args[3:] or call.keywords)
    below = "__main__" if found.what == "runpy.run_module" else WILDCARD if has_fromlist else ""
    found = reader.in_modules(found, named, key)
    inside = Pattern.of(f"{glob}.{below}" for glob in named.globs if below and not named.is_any)
    found = found._replace(units=[*found.units, *modules_matching(reader.resolver, reader.own, inside)])
    if found.what not in _GIVES_A_MODULE:
        return found
    access = reader.access.of_module(path)
    if reflective.may_reflect(found.modules, access.names):  # as in `__import__("sys").modules`
        return found._replace(modules=ANY, names=ANY, may_write=True)
    if found.what.endswith("__import__") and access.names != NONE:  # it may give the top package instead
        packages = [package for unit in found.units for package in reader.resolver.loader.packages_of(unit)]
        found = found._replace(units=list(dict.fromkeys([*packages, *found.units])))
        access = access._replace(names=ANY) if packages else access
    return reader.reaching(found, access)


def names_are_clues(reader: Reader, use: Use, called: str) -> bool:
    """Whether all that a call may import is written out in dotted strings, which are reflection of their own."""
    call = reader.call(use)[0] if called in (*_TAKES_A_DOTTED_NAME, "logging.config.dictConfig") else None
    if not (call and call.args):
        return False
    if called in _TAKES_A_DOTTED_NAME:
        return all(map(dotted_name_in, templates(call.args[0])))
    given = reader.uses_by_span.get(reader.span(call.args[0]))
    origin = reader.resolver.origin(given.symbol) if given and not given.rest else None
    binders = origin.binders if isinstance(origin, Symbol) else []
    values = [statement_of(binder).assigned_value() for binder in binders] or call.args[:1]
    if isinstance(origin, Symbol) and _has_other_users(reader, origin, use):  # which may add to it
        return False
    return all(isinstance(value, ast.Dict) and _names_classes_plainly(reader, value) for value in values)


def _has_other_users(reader: Reader, noun: Symbol, call: Use) -> bool:
    """Whether any loaded module may read it, other than in this call."""
    units = (unit for unit in reader.resolver.loader.loaded if noun.name in unit.text)
    for statement in (statement for unit in units for statement in unit.statements):
        inside = range(call.ref.spans[-1], call.ref.after) if statement is call.statement else ()
        refs = (ref for ref in statement.detail.refs if noun.name in ref.chain and ref.spans[0] not in inside)
        is_renamed = any(found.name == noun.name != found.alias for found in statement.imports)
        if is_renamed or any(ref.flags & READ for ref in refs):
            return True
    return False


def _constant_text(reader: Reader, use: Use) -> str | None:
    """The value of a noun that one statement binds to a string."""
    origin = reader.resolver.origin(use.symbol)
    if use.rest or not isinstance(origin, Symbol) or len(origin.binders) != 1 or origin.late_binders:
        return None
    return text_of(statement_of(origin.binders[0]).assigned_value())


def _absolute(reader: Reader, call: ast.Call, called: str) -> Pattern:
    """The modules that a call may name, where a relative name starts from its `package` argument."""
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    level = keywords.get("level", next(iter(call.args[4:]), ast.Constant(0)))
    if called.endswith("__import__") and not (isinstance(level, ast.Constant) and level.value == 0):
        return ANY
    anchor = keywords.get("package", next(iter(call.args[1:]), None))
    globs = []
    for name in Pattern.given_by(call.args[0], reader.own).globs:
        below = name.lstrip(".")
        packages = Pattern.given_by(anchor, reader.own).globs if below != name else [""]
        above = (package.rsplit(".", max(len(name) - len(below) - 1, 0))[0] for package in packages)
        globs += [f"{package}.{below}".strip(".") for package in above]
    return Pattern.of(globs)


def module_table(reader: Reader, use: Use, found: Reflection) -> Reflection:
    anything = found._replace(modules=ANY, names=ANY, may_write=True)
    if found.what.startswith("__main__."):
        return anything._replace(names=Pattern((found.what.split(".")[1],)), may_write=bool(use.ref.flags & STORE))
    path = reader.statement.syntax.path_to(*use.ref.spans[-2:])
    match found.what, path[1:]:
        case "sys.modules", [ast.Subscript(slice=key, ctx=context), *_]:
            is_read = isinstance(context, ast.Load)
            access = reader.access.of_module(path[1:]) if is_read else Access(ANY, may_write=True)
        case "sys.modules", [ast.Compare(left=key, ops=[ast.In() | ast.NotIn()]), *_] if key is not path[0]:
            access = Access(NONE)
        case "sys.modules.get", [ast.Call(args=[key, *_]), *_]:
            access = reader.access.of_module(path[1:])
        case "sys.modules.pop" | "sys.modules.setdefault", [ast.Call(args=[key, *_]), *_]:
            access = Access(ANY, may_write=True)
        case "inspect.getmodule", [ast.Call(), *_]:
            return reader.reaching(anything, reader.access.of_module(path[1:]))
        case _:
            return anything
    return reader.reaching(reader.in_modules(found, Pattern.given_by(key, reader.own), key), access)


def warning_filter(reader: Reader, use: Use, found: Reflection) -> Iterator[Reflection]:
    """A filter is harmless if it is written out, counts nothing for each module, and names none."""
    call = reader.call(use)[0]
    given = {keyword.arg: keyword.value for keyword in call.keywords} if call else {}
    action = next(iter(call.args), given.get("action")) if call else None
    is_plain = action is None or text_of(action) in ("ignore", "error", "always", "default")
    if not (call and is_plain) or None in given or "record" in given:
        yield found
        return
    if found.what != "warnings.filterwarnings":
        return
    named = [keyword.value for keyword in call.keywords if keyword.arg == "module"]
    for key in [*call.args[3:4], *named]:
        # The filter is a regular expression, of which only the literal start is read.
        texts = (text.lstrip("^").replace("\\.", ".") for text in Pattern.given_by(key, reader.own).globs)
        starts = ("" if "|" in text else re.split(r"[^\w.]", text)[0].rstrip(".") for text in texts)
        modules = Pattern.of(start + WILDCARD for start in starts)
        yield found if modules.matches("__main__") else reader.in_modules(found, modules, key)


def dotted_name(reader: Reader, found: Reflection) -> Iterator[Reflection]:
    dotted = filled_in(found.what, reader.own).replace(":", ".")
    pieces = dotted.split(".")
    known = next((number for number, piece in enumerate(pieces) if WILDCARD in piece), len(pieces))
    found = found._replace(what=dotted, module_key=found.span)
    if dotted == "sys.modules":  # for `patch.dict`
        yield found._replace(kind=Kind.MODULE_TABLE, modules=ANY, names=ANY, may_write=True)
    elif pieces[0] == "builtins" and pieces[-1] in stdlib.BUILTINS:
        yield found._replace(kind=Kind.BUILTINS, names=Pattern((pieces[-1],)), may_write=True)
    if not (units := _packages_named(reader, pieces[:known])) or _names_a_logger(reader, found.span):
        return
    unit, rest = units[-1], pieces[len(units) :]
    if not rest:
        yield reader.in_unit(found, unit, Access(ANY))
    elif len(units) == known:
        yield reader.in_unit(found, unit, Access(Pattern.of(rest[:1])))
        if (below := reader.in_modules(found, Pattern((".".join(pieces[: known + 1]),)))).units:
            yield below._replace(names=Pattern.of(rest[1:2] or [WILDCARD]), module_key=found.span)
    elif len(pieces) == 2 and rest[0] in _FILE_ENDINGS and not (_may_patch(reader) or _defines(unit, rest[0])):
        return
    elif rest[0] in stdlib.BUILTINS or unit.stars or {rest[0], "__getattr__"} & {*unit.sites, *unit.late_sites}:
        yield reader.in_unit(found, unit, Access(Pattern((rest[0],))))._replace(key=found.span)


def _defines(unit: Unit, name: str) -> bool:
    return any(name in code.part.binds for code in unit.statements if code.part.kind in ("function", "class"))


def _may_patch(reader: Reader) -> bool:
    """Whether a statement calls something such as `patch` or `monkeypatch.setattr`."""
    calls = (node for node in reader.statement.syntax.parents if isinstance(node, ast.Call))
    is_listed = any(reader.resolver.outside_name(use) in _TAKES_A_DOTTED_NAME for use in reader.uses)
    return is_listed or any(last_name(call.func) in ("patch", "setattr", "delattr") for call in calls)


def _packages_named(reader: Reader, pieces: list[str]) -> list[Unit]:
    """The stored packages and the module that a dotted name starts with."""
    if pieces[:1] == ["__main__"]:
        return [reader.resolver.loader.entry or reader.own]
    find = reader.resolver.loader.find
    if not pieces or not find(reader.own, *pieces[:2]):
        return []
    starts = (".".join(pieces[:count]) for count in (len(pieces), 2, 1))
    return next(filter(None, (find(reader.own, start) for start in starts)), [])


def _names_a_logger(reader: Reader, span: Span) -> bool:
    getters = (use for use in reader.uses if use.ref.spans[-1] < span[0] < use.ref.after)
    return any(reader.resolver.outside_name(use) == "logging.getLogger" for use in getters)


def _names_classes_plainly(reader: Reader, settings: ast.Dict) -> bool:
    """Whether logging's settings take nothing in by `**`, and compute the name of no class."""
    tables = (node for node in ast.walk(settings) if isinstance(node, ast.Dict))
    pairs = [pair for table in tables for pair in zip(table.keys, table.values, strict=True)]
    classes = (value for key, value in pairs if text_of(key) in ("class", "()"))
    is_plain = all(text_of(value) or reader.outside_name(value) or reader.is_definition(value) for value in classes)
    sections = (value for key, value in zip(settings.keys, settings.values, strict=True) if text_of(key) in _SECTIONS)
    return is_plain and all(key for key, _ in pairs) and all(isinstance(value, ast.Dict) for value in sections)
