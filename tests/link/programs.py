"""Makes small random programs that lean on what a linker gets wrong: collisions, import styles, mutation and scopes."""

import random
import sys
import types

# Few names, so that they collide with each other, with builtins, with locals and with likely new names.
NAMES = ["rate", "rows", "max", "Row", "_cache", "json", "a_rate", "clean", "b"]
LIBRARY = "outside_library"
KINDS = ["number", "list", "function", "class"]
# Each method, with a statement that runs it.
HOOKS = [
    ("__len__", "{name} = not {cls}()"),
    ("__hash__", "{name} = {{{cls}(): 1}}"),
    ("__index__", "{name} = 'ab'[{cls}()]"),
    ("__radd__", "{name} = sum([{cls}()])"),
    ("__lt__", "{name} = sorted([{cls}(), {cls}()])"),
    ("__getattr__", "{name} = {cls}().missing"),
    ("__set_name__", "class {name}:\n    field = {cls}()"),
    ("__init_subclass__", "class {name}({cls}): pass"),
    ("__class_getitem__", "def {name}(rows: {cls}[int]): pass"),
    ("__or__", "def {name}(rows: {cls}() | None): pass"),
    ("__call__", "{name} = list(map({cls}(), [1]))"),
]
# Each gives what it is given.
ALIASES = [
    "[{}][0]",
    "dict(a={}).pop('a')",
    "copy.copy([{}])[0]",
    "next(iter(zip([{}])))[0]",
    "sum([[{}]], [])[0]",
    "type(())([{}])[0]",
    "collections.deque([{}]).popleft()",
    "collections.ChainMap({{1: {}}})[1]",
    "collections.namedtuple('Box', 'a')({}).a",
    "types.SimpleNamespace(a={}).a",
    "operator.attrgetter('args')(ValueError({}))[0]",
    "functools.partial(print, {}).args[0]",
    "list(itertools.chain.from_iterable([[{}]]))[0]",
    "{{1: {}}}.values().mapping[1]",
    "slice({}).stop",
]


class Module:
    def __init__(self, name):
        self.name = name
        self.kinds = {}  # of its globals
        self.aliases = {}  # how it spells each module that it has imported
        self.lines = []


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.serial = 0
        self.package = self.random.choice(["", "pkg."])
        self.modules = []
        for letter in "abcd"[: self.random.randint(2, 4)]:
            self.module = Module(self.package + letter)
            for _ in range(self.random.randint(3, 10)):
                self.module.lines.append(self.random.choice(self.statements())() or "")
            self.modules.append(self.module)
        self.roots = self.pick_roots()

    def files(self):
        # A main block marks a file outside a package as a library, so that all of it runs on import.
        end = "\nif __name__ == '__main__':\n    print('never')\n"
        files = {module.name.replace(".", "/") + ".py": "\n".join(module.lines) + end for module in self.modules}
        return files | ({"pkg/__init__.py": ""} if self.package else {})

    def probe(self):
        reads = [self.read_as(name, module.kinds[name]) for module, name in self.roots]
        return "".join(f"print({', '.join(reads)})\n" for _ in range(2))

    def pick_roots(self):
        words = [(module, name) for module in self.modules[-2:] for name in module.kinds]
        chosen = self.random.sample(words, min(len(words), self.random.randint(1, 3)))
        return list({name: (module, name) for module, name in chosen}.values())

    # ---- names and expressions ----

    def number(self):
        self.serial += 1
        return self.serial

    def target(self, kind):
        """A name to bind, which stays of one kind in its module."""
        taken = {spelling.partition(".")[0] for spelling in self.module.aliases.values()}
        names = [name for name in NAMES if self.module.kinds.get(name, kind) == kind and name not in taken]
        name = self.random.choice(names) if names else f"extra{self.number()}"
        self.module.kinds[name] = kind
        return name

    def visible(self, kind=None):
        found = list(self.module.kinds.items())
        for module, spelling in self.module.aliases.items():
            found += [(f"{spelling}.{name}", its_kind) for name, its_kind in module.kinds.items()]
        return [(name, its_kind) for name, its_kind in found if kind in (None, its_kind)]

    def some(self, kind):
        return self.random.choice(found)[0] if (found := self.visible(kind)) else None

    def read_as(self, name, kind):
        forms = {
            "number": "{}",
            "list": "{}[:]",
            "function": "({0}(), {0}.__name__)",
            "class": "({0}().get(), {0}.__name__)",
        }
        return forms[kind].format(name)

    def value(self):
        if not (found := self.visible()) or self.random.random() < 0.1:
            return str(self.number()) if "max" in self.module.kinds else self.random.choice(["max(1, 2)", "__name__"])
        name, kind = self.random.choice(found)
        plain, local = self.read_as(name, kind), self.random.choice(NAMES)
        forms = [plain, plain, f"[{local} for {local} in [{plain}]]", f"(lambda {local}={plain}: {local})()"]
        return self.random.choice(forms + ([f'f"{{{name}=}}"'] if kind in ("number", "list") else []))

    # ---- statements ----

    def statements(self):
        imports = [self.module_import, self.name_import, self.star_import] * 2 if self.modules else []
        definitions = [self.noun, self.noun, self.function, self.function, self.klass]
        outside = [self.outside_import, self.outside_call, self.library_change, self.library_read, self.reflection]
        indirect = [self.hook, self.alias_change, self.unnamed_subclass]
        return [*imports, *definitions, self.change, self.change, self.call, *outside, *indirect]

    def noun(self):
        value, alias = self.value(), self.some("list")
        if self.random.random() < 0.4:
            return f"{self.target('number')} = {self.number()}"
        return f"{self.target('list')} = {alias if alias and self.random.random() < 0.4 else f'[{value}]'}"

    def change(self):
        items, number, value = self.some("list"), self.some("number"), self.value()
        forms = [f"{number} += 100"] if number else []
        if items:
            forms += [f"{items}.append({value})", f"{items} += [{self.number()}]", f"{items}[0] = {self.number()}"]
            forms += [f"for item in [{items}]:\n    item.append(0)", f"(lambda into: into.append(7))({items})"]
        return self.random.choice(forms) if forms else None

    def call(self):
        function = self.some("function")
        if function and self.random.random() < 0.5:
            return f"{self.target('list')} = [{function}()]"
        return function and f"{function}()"

    def function(self):
        body, local = [], self.random.choice(NAMES)
        if self.modules and self.random.random() < 0.3:
            body += self.lazy_import()
        if (change := self.change()) and self.random.random() < 0.6:
            first = change.split()[0]
            body += [f"global {first}"] if first in self.module.kinds and " += " in change else []
            body += change.splitlines()
        value, items = self.value(), self.some("list")
        text = "\n".join([*body, value]).replace(f".{local}", "")
        parameter = "" if local in text else f"{local}=0"
        heading = f"@(lambda f: {items}.append(f.__name__) or f)\n" if items and self.random.random() < 0.3 else ""
        lines = "".join(
            f"    {line}\n"
            for line in [*sorted(body, key=lambda text: not text.startswith("global")), f"return {value}"]
        )
        return self.maybe_nested(f"{heading}def {self.target('function')}({parameter}):\n{lines}")

    def lazy_import(self):
        source = self.random.choice(self.modules)
        if not source.kinds:
            return [f"import {source.name} as lazy"]
        name, kind = self.random.choice(list(source.kinds.items()))
        if self.random.random() < 0.5:
            return [f"import {source.name} as lazy", f"print({self.read_as(f'lazy.{name}', kind)})"]
        return [f"from {source.name} import {name} as lazy", f"print({self.read_as('lazy', kind)})"]

    def klass(self):
        early, late, base, attribute = self.value(), self.value(), self.some("class"), self.random.choice(NAMES)
        bases = f"({base})" if base and self.random.random() < 0.5 else ""
        body = f"    {attribute} = {early}\n    def get(self):\n        return self.{attribute}, {late}\n"
        return self.maybe_nested(f"class {self.target('class')}{bases}:\n{body}")

    def maybe_nested(self, code):
        if self.random.random() < 0.8:
            return code
        inside = "".join(f"    {line}\n" for line in code.splitlines())
        return self.random.choice([f"if __name__:\n{inside}", f"try:\n{inside}except ImportError:\n    pass\n"])

    def module_import(self):
        source = self.random.choice(self.modules)
        short, alias = source.name.rpartition(".")[2], f"m{self.number()}"
        forms = {f"import {source.name} as {alias}": alias}
        if short not in self.module.kinds:
            forms |= {f"import {source.name}": source.name} | (
                {f"from . import {short}": short} if self.package else {}
            )
        line, self.module.aliases[source] = self.random.choice(list(forms.items()))
        return self.maybe_nested(line)

    def name_import(self):
        source = self.random.choice(self.modules)
        if not source.kinds:
            return None
        name, kind = self.random.choice(list(source.kinds.items()))
        return self.maybe_nested(f"from {source.name} import {name} as {self.target(kind)}")

    def star_import(self):
        source = self.random.choice(self.modules)
        public = {name: kind for name, kind in source.kinds.items() if not name.startswith("_")}
        self.module.kinds |= public
        return f"from {source.name} import *"

    def outside_import(self):
        name = self.random.choice(["pi", "e"])
        return f"from math import {name} as {self.target('number')}"

    def outside_call(self):
        """A listed or an unlisted call, bound to a name, that changes a list or calls a function."""
        items, function, number = self.some("list"), self.some("function"), self.number()
        calls = [("operator", f"setitem({items}, 0, {number})"), ("operator", f"iadd({items}, [{number}])")] * bool(
            items
        )
        calls += [("functools", f"reduce(list.append, [{number}], {items})")] * bool(items)
        calls += [("copy", f"copy([{items}])[0].append({number})")] * bool(items)
        calls += [("contextvars", f"Context().run({function})"), ("functools", f"partial({function})()")] * bool(
            function
        )
        module, call = self.random.choice(calls) if calls else ("math", "floor(0.5)")
        return f"import {module} as lib{number}\nspare{number} = lib{number}.{call}"

    def library_change(self):
        """Changes a library's list, through an alias."""
        number = self.number()
        forms = ["alias{0} += [{0}]", "spare{0} = alias{0}.append({0})", "alias{0}[:0] = [{0}]"]
        change = self.random.choice(forms).format(number)
        return f"import {LIBRARY} as lib{number}\nalias{number} = lib{number}.TABLE\n{change}"

    def unnamed_subclass(self):
        """A library lists the subclasses of a class."""
        if not (base := self.some("class")):
            return None
        number = self.number()
        listing = f"def {self.target('function')}():\n    return lib{number}.subclasses({base})"
        return f"import {LIBRARY} as lib{number}\nclass Unnamed{number}({base}): pass\n{listing}"

    def library_read(self):
        return f"from {LIBRARY} import TABLE as {self.target('list')}"

    def reflection(self):
        lists = [name for name, kind in self.module.kinds.items() if kind == "list"]
        if not lists or self.random.random() < 0.5:
            return None
        name, number = self.random.choice(lists), self.number()
        ways = [f"globals()[{name!r}]", f"eval({name!r})", f"(lambda rows={name}: 0).__defaults__[0]"]
        return f"spare{number} = {self.random.choice(ways)}.append({number})"

    def hook(self):
        """A method that Python or a library calls without naming it."""
        if not (items := self.some("list")):
            return None
        number, (method, use) = self.number(), self.random.choice(HOOKS)
        body = f"    def {method}(self, *_, **__):\n        {items}.append({number})\n        return 1\n"
        return f"class Hook{number}:\n{body}{use.format(name=f'spare{number}', cls=f'Hook{number}')}"

    def alias_change(self):
        """Changes a list through what a few calls and operators give back, over one statement or several."""
        if not (alias := self.some("list")):
            return None
        lines = ["import collections, copy, functools, itertools, operator, types"]
        for form in self.random.sample(ALIASES, 3):
            alias = form.format(alias)
            if self.random.random() < 0.5:
                lines.append(f"alias{self.number()} = {alias}")
                alias = f"alias{self.serial}"
        return "\n".join([*lines, f"spare{self.number()} = {alias}.append({self.serial})"])


def fresh_library():
    """Supply the outside library that the programs import, as it is before any of them has run."""
    library = sys.modules[LIBRARY] = types.ModuleType(LIBRARY)
    library.TABLE = [0]
    library.subclasses = lambda base: sorted(kind.__name__ for kind in base.__subclasses__())
    return library
