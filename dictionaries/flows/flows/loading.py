"""Tells whether a Python file would behave differently if it were loaded once, as a script starts."""

import ast
from collections.abc import Iterator

# The calls that only make a constant, by their last name.
CONSTANT_MAKERS = """compile Decimal Fraction date datetime timedelta timezone ZoneInfo today now Path getLogger getenv
    namedtuple TypeVar field auto str int float range len split join maketrans""".split()
# Those that do so if they have an argument. An empty container is there to be filled.
CONTAINER_MAKERS = "dict frozenset list set sorted tuple zip".split()


def load_dependence(source: str) -> str:
    """Say how a module depends on where, when or how often it is loaded, if it does.

    >>> load_dependence("RATES = json.load(open('rates.json'))"), load_dependence("CENT = Decimal('0.01')")
    ('calls json.load as it loads', '')
    """
    tree = ast.parse(source)
    loaded = list(_run_at_load(tree))
    imports = [node for node in loaded if isinstance(node, ast.ImportFrom) and node.module == "etl.rules"]
    makers = {*CONSTANT_MAKERS, *(each.asname or each.name for node in imports for each in node.names)}
    for node in loaded:
        if isinstance(node, ast.Call) and not _makes_constant(node, makers):
            return f"calls {ast.unparse(node.func)[:60]} as it loads"
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value and ast.unparse(node.value) in ("[]", "{}"):
            return "keeps state between its runs"
    shared = {node.id for node in loaded if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    shared |= {node.name for node in loaded if isinstance(node, ast.ClassDef)}
    for node in ast.walk(tree):
        match node:
            case ast.Name("__file__"):
                return "uses __file__"
            case ast.Global():
                return "keeps state between its runs"
            case ast.Attribute(ast.Name(name), _, ast.Store()) | ast.Subscript(ast.Name(name), _, ast.Store()):
                if name in shared:
                    return "keeps state between its runs"
    return ""


def _makes_constant(call: ast.Call, makers: set[str]) -> bool:
    """Tell whether a call reads no file and makes nothing to fill."""
    name = ast.unparse(call.func)
    if name in CONTAINER_MAKERS:
        return bool(call.args or call.keywords)
    return name.rpartition(".")[2] in makers or name == "os.environ.get"


def _run_at_load(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes outside functions and `if __name__ == "__main__"`."""
    for child in ast.iter_child_nodes(node):
        is_main = isinstance(child, ast.If) and ast.unparse(child.test) == "__name__ == '__main__'"
        if not is_main and not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            yield child
            yield from _run_at_load(child)
