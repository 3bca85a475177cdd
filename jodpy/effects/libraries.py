"""What the linker knows of code that is not stored. All else is treated with suspicion."""

import builtins
import re
import sys
from collections.abc import Collection
from functools import cache, lru_cache

# ---- Names ----

BUILTINS = frozenset(dir(builtins)) - {"_", "__name__", "__doc__", "__package__", "__spec__", "__loader__"} | {
    *("exit", "quit", "help", "copyright", "credits", "license"),  # from `site`
    *("WindowsError", "PythonFinalizationError", "__builtins__"),  # on some platforms and versions
}
if "IPython" in sys.modules:
    BUILTINS -= {"get_ipython", "display", "__IPYTHON__"}  # the script will not have them

# Globals that tell where a module's file is.
MODULE_PATHS = frozenset({"__file__", "__path__", "__spec__", "__loader__", "__cached__"})
# Globals that mean something to Python, so that one module's would speak for the whole script.
MODULE_HOOKS = MODULE_PATHS | {
    "__name__",
    "__doc__",
    "__package__",
    "__all__",
    "__getattr__",
    "__dir__",
    "__annotations__",
}

_NOT_EVERYWHERE = frozenset(
    """aifc antigravity asynchat asyncore audioop bz2 cgi cgitb chunk compression crypt ctypes curses dbm distutils
    ensurepip fcntl grp idlelib imghdr imp lib2to3 lzma mailcap msilib msvcrt nis nntplib nt ossaudiodev pipes posix
    pty pwd readline resource rlcompleter smtpd sndhdr spwd ssl sunau syslog telnetlib termios this tkinter tty turtle
    turtledemo uu winreg winsound xdrlib annotationlib""".split()
)
IMPORTED_FOR_EFFECT = frozenset({"readline", "rlcompleter", "this"})


def is_standard(module: str) -> bool:
    """Whether it is in the standard library of some supported Python."""
    top = module.partition(".")[0]
    return top in sys.stdlib_module_names or top in _NOT_EVERYWHERE


def always_imports(module: str) -> bool:
    """Whether importing `module` neither fails nor does anything, on any supported Python."""
    top = module.partition(".")[0]
    return is_standard(top) and top not in _NOT_EVERYWHERE and not top.startswith("_")


@cache
def star_names(module: str) -> tuple[str, ...] | None:
    """What `from module import *` binds. Known only of the standard library, which is safe to import."""
    if (
        not (always_imports(module) or module == "tkinter" or module in sys.builtin_module_names)
        or "__main__" in module
    ):
        return None
    import importlib
    import warnings

    try:
        with warnings.catch_warnings(action="ignore"):
            found = importlib.import_module(module)
    except ImportError:
        return None
    return tuple(getattr(found, "__all__", None) or (name for name in vars(found) if not name.startswith("_")))


def star_supplies(module: str, name: str) -> bool | None:
    """Whether `from module import *` binds `name`; None if only running it can tell."""
    names = star_names(module)
    if names is None:
        return False if name.startswith("__") else None
    return name in names


# ---- Libraries that look into the code that calls them ----

SEARCHES_MAIN = ("unittest.main", "doctest.testmod", "fire.Fire")  # unless they are given something else to search
RUNS_IN_MAIN = ("cProfile.run", "profile.run", "pdb.run")
WRITES_CALLERS_GLOBALS = ("enum.global_enum",)
REWRITES_NAMED_MODULE = ("Enum._convert_", "Flag._convert_")


def globals_named_in(code: str, module_text: str) -> list[str]:
    """The names in a statement's queries that pandas (`@name`) or DuckDB (a table) takes from the caller."""
    names = re.findall(r"(?<![\w\n])(?<!  )@(\w+)", code) if ".query(" in code or ".eval(" in code else []
    return names + (re.findall(r"(?i)\b(?:from|join)\s+(\w+)", code) if _uses_duckdb(module_text) else [])


@lru_cache(maxsize=64)  # it is asked once for each statement
def _uses_duckdb(module_text: str) -> bool:
    return "duckdb" in module_text


# ---- Calls ----

# Roles of calls that touch nothing but their arguments:
VALUE = "value"  # reads them, and gives something that shares nothing with them
COPY = "copy"  # reads them, and gives a new container of their items
PURE = "pure"  # reads them, and may give one of them back
SAME = "same"  # a decorator that gives back what it got, or as good as
MEMORY = "memory"  # may change them
FRAME = "frame"  # a data-frame library: gives new objects, unless told `inplace`
SHARED = "shared"  # gives an object that the library keeps, so that changing it is configuration
# Roles of calls that reach further:
CONFIG = "config"  # changes how a library behaves from then on
DRAW = "draw"  # advances a library's hidden state, which matters only to its other users
LOG = "log"
PRINT = "print"
ENVIRONMENT = "environment"  # asks about the machine, the time or the process
INPUT = "input"
ARGUMENTS = "arguments"  # takes the command line, or what the user types
PREPARE = "prepare"  # makes a folder
WRITE = "write"
UNKNOWN = "unknown"

RAISES = "raises"
# Those that make a statement set-up, which is kept whatever is needed.
SET_UP = frozenset({CONFIG, LOG, PRINT, PREPARE, WRITE, RAISES})

FRAME_LIBRARIES = ("pandas.", "polars.", "numpy.", "scipy.", "pyarrow.", "pyspark.sql.functions.", "pyspark.sql.types.")
_TABLE = {
    VALUE: """builtins.abs builtins.all builtins.any builtins.ascii builtins.bin builtins.bool builtins.bytes
        builtins.callable builtins.chr builtins.complex builtins.divmod builtins.float builtins.format builtins.hasattr
        builtins.hash builtins.hex builtins.id builtins.int builtins.isinstance builtins.issubclass builtins.len
        builtins.oct builtins.ord builtins.pow builtins.range builtins.repr builtins.round builtins.slice builtins.str
        re math cmath decimal fractions datetime calendar zoneinfo struct base64 binascii textwrap unicodedata keyword
        string pathlib os.path os.fspath os.fsencode os.fsdecode posixpath ntpath ipaddress urllib.parse html.escape
        shlex.quote fnmatch json.dumps json.loads tomllib.loads pprint.pformat sys.intern stat errno codecs.lookup
        codecs.encode codecs.decode uuid.UUID inspect statistics ast.literal_eval regex""",
    COPY: """builtins.list builtins.tuple builtins.set builtins.frozenset builtins.dict builtins.sorted
        builtins.bytearray builtins.dir collections.Counter collections.OrderedDict collections.deque copy.copy
        copy.deepcopy dataclasses.asdict dataclasses.astuple dataclasses.fields inspect.getmembers inspect.getmro""",
    PURE: """builtins itertools operator functools typing typing_extensions types enum abc dataclasses
        inspect.unwrap inspect.getattr_static inspect.currentframe
        collections.namedtuple contextlib.suppress contextlib.nullcontext
        warnings.catch_warnings annotated_types attr attrs pydantic mypy_extensions click""",
    SAME: """functools.total_ordering contextlib.contextmanager contextlib.asynccontextmanager dataclasses.dataclass
        enum.unique abc.abstractmethod typing.overload typing.final typing.override typing.runtime_checkable
        typing.no_type_check typing_extensions.overload typing_extensions.final typing_extensions.override
        typing_extensions.runtime_checkable types.coroutine reprlib.recursive_repr attr.s attr.define attr.frozen
        attrs.define attrs.frozen unittest.skip unittest.skipIf unittest.skipUnless unittest.expectedFailure""",
    MEMORY: """collections heapq bisect array queue weakref io.StringIO io.BytesIO argparse optparse configparser csv
        json hashlib hmac threading contextvars contextlib numbers xml html email decimal.Context logging.Formatter
        logging.Filter logging.NullHandler logging.StreamHandler logging.FileHandler logging.handlers
        functools.singledispatch functools.update_wrapper operator.methodcaller
        operator.setitem operator.delitem operator.iadd operator.ior
        random.Random copyreg.pickle ast pickle.dumps pickle.loads reprlib difflib graphlib types.MappingProxyType
        typer.Typer tenacity""",
    FRAME: " ".join(each.rstrip(".") for each in FRAME_LIBRARIES),
    SHARED: "logging.getLogger logging.LoggerAdapter logging.root decimal.getcontext asyncio.get_event_loop",
    CONFIG: """logging.basicConfig logging.config logging.disable logging.addLevelName logging.captureWarnings
        warnings.filterwarnings warnings.simplefilter warnings.resetwarnings csv.register_dialect csv.field_size_limit
        csv.unregister_dialect decimal.setcontext calendar.setfirstweekday os.putenv os.unsetenv os.umask os.chdir
        time.tzset signal.signal atexit gc faulthandler site mimetypes.add_type mimetypes.init gettext.install
        gettext.bindtextdomain gettext.textdomain codecs.register codecs.register_error copyreg dotenv.load_dotenv
        weakref.finalize enum.global_enum
        urllib3.disable_warnings matplotlib.rc matplotlib.rcParams.update seaborn.set""",
    DRAW: "random numpy.random",
    LOG: "warnings.warn",
    PRINT: "builtins.print pprint.pprint pprint.pp click.echo click.secho typer.echo ?.display ?.__ipython__",
    ENVIRONMENT: """os.getenv os.environ.get os.getcwd os.cpu_count os.path.exists os.path.isfile os.path.isdir
        os.path.abspath os.path.expanduser os.path.expandvars time platform sysconfig getpass.getuser shutil.which
        shutil.get_terminal_size uuid secrets importlib.metadata sys.getsizeof sys.getfilesystemencoding""",
    INPUT: """builtins.open io.open os.listdir os.scandir os.walk os.stat glob subprocess.check_output json.load
        pickle.load tomllib.load gzip.open""",
    ARGUMENTS: "builtins.input getpass fileinput getopt",
    PREPARE: "os.mkdir os.makedirs",
    WRITE: """os.system os.remove os.unlink os.rmdir os.rename os.replace os.chmod os.symlink shutil subprocess.run
        subprocess.call subprocess.check_call subprocess.Popen sys.exit builtins.exit builtins.quit time.sleep
        pathlib.Path.rename pathlib.Path.replace urllib.request.urlretrieve""",
}
_ROLES = {name: role for role, names in _TABLE.items() for name in names.split()}

PARSERS = ("json.load", "json.loads", "tomllib.load", "tomllib.loads", "yaml.safe_load", "ast.literal_eval")
LISTS_FILES = ("os.listdir", "glob.glob")

# Methods of the built-in containers, by name.
READERS = frozenset(
    """get keys values items copy index count union intersection difference symmetric_difference issubset issuperset
    isdisjoint most_common elements total fromkeys getvalue startswith endswith join format format_map split rsplit
    splitlines strip lstrip rstrip lower upper title replace encode decode find partition rpartition mro _replace
    _asdict _make __contains__ __getitem__ __iter__ __len__ __repr__ __str__ __eq__ __hash__""".split()
)
CHANGERS = frozenset(
    """append appendleft extend extendleft insert add update setdefault pop popleft popitem remove discard clear sort
    reverse rotate subtract move_to_end mount fill put difference_update intersection_update
    symmetric_difference_update __setitem__ __delitem__ __setattr__ __iadd__ __ior__ __init__""".split()
)
# Methods that call the functions which their object was given earlier.
RUNNERS = frozenset({"start", "run", "main", "invoke", "submit", "map", "apply", "call", "close", "__exit__"})

_BY_METHOD = {
    LOG: re.compile(r"debug|info|warn|warning|error|exception|critical|log"),
    PREPARE: re.compile(r"mkdir"),
    ENVIRONMENT: re.compile(r"exists|is_(file|dir)|now|utcnow|today|cwd|home|resolve"),
    INPUT: re.compile(r"read(_\w+|lines?)?|open|r?glob|iterdir"),
    WRITE: re.compile(
        r"write_\w+|to_(csv|sql|parquet|excel|pickle|feather)|save\w*|unlink|rmdir|touch|chmod|symlink_to"
        r"|commit|post|send(_\w+|mail)?|upload(_\w+)?|publish|execute(many|script)?|sql"
    ),
}
_CONFIGURES = re.compile(
    r"_*(set|register|install|configure|config|enable|disable|patch|monkey|seed|use|init|setup|reset|filterwarnings"
    r"|receiver|listens?|hookimpl|reconfigure|manual_seed|add_?(adapter|representer|constructor|handler|filter|charset))"
    r"(_\w+|[A-Z]\w*)?|set(locale|recursionlimit|default(timeout|encoding)|switchinterval|err|rlimit)"
)
_HOLDS_STATE = re.compile(r"(get|current|default)(_\w+|[A-Z]\w*)|instance")


@cache
def role(dotted: str) -> str:
    """What a call of the outside function or method with this dotted name may do."""
    owner, _, name = dotted.rpartition(".")
    if dotted in _ROLES:
        return _ROLES[dotted]
    while owner and owner not in _ROLES:
        owner = owner.rpartition(".")[0]
    inherited = _ROLES.get(owner, UNKNOWN)
    if name in ("parse_args", "parse_known_args"):
        return ARGUMENTS
    if inherited in (PURE, COPY, MEMORY, SAME):
        return MEMORY if name in CHANGERS and name != "__init__" else inherited
    for found, pattern in _BY_METHOD.items():
        if pattern.fullmatch(name) and not (found == LOG and inherited in (VALUE, FRAME)):
            return found
    if inherited in (UNKNOWN, DRAW, FRAME) and is_named_to_configure(name):
        return CONFIG
    if inherited == SHARED:
        return CONFIG if name.startswith(("set", "add", "remove", "clear")) or name in CHANGERS else SHARED
    return inherited


def is_named_to_configure(name: str) -> bool:
    return bool(_CONFIGURES.fullmatch(name)) and name != "set_index"


def frame_method(dotted: str, name: str) -> str:
    """The label of what a frame's method gives. One that named every call before it would double them each line."""
    return next((each for each in FRAME_LIBRARIES if dotted.startswith(each)), f"{dotted}.") + name


def reads_frame(dotted: str, keywords: Collection[str]) -> bool:
    """Whether a call gives a whole frame, and not a reader of chunks."""
    is_reader = dotted.startswith(FRAME_LIBRARIES) and dotted.rpartition(".")[2].startswith("read_")
    return is_reader and not re.search("chunk|iterator|batch", " ".join([dotted, *keywords]))


def may_give_view(dotted: str) -> bool:
    """Whether the result of a function may share its memory with the array that it is given."""
    return bool(
        re.fullmatch(r"numpy\.(as\w*array|atleast_\w+|ravel|reshape|transpose|squeeze|frombuffer|\w*split)", dotted)
    )


def only_reads_data(dotted: str) -> bool:
    """Whether it is known to leave alone the lists and dicts that it is given."""
    readers = ("csv.", "json.", "hashlib.", "pickle.", "logging.", "configparser.", "argparse.ArgumentParser.add")
    sends = ".write" in dotted or ".dump" in dotted or dotted in ("requests.get", "httpx.get")
    return role(dotted) in (INPUT, ENVIRONMENT, WRITE, PREPARE) or dotted.startswith(readers) or sends


def gives_shared_state(dotted: str) -> bool:
    """Whether the result of this call may be an object that the library itself goes on using."""
    found, name = role(dotted), dotted.rpartition(".")[2]
    return found == SHARED or (found == UNKNOWN and bool(_HOLDS_STATE.fullmatch(name))) or name == "current_thread"


def may_register(dotted: str) -> bool:
    """Whether a library might remember what this decorator is put on, or what this class is a base of."""
    return not is_standard(dotted) and role(dotted) == UNKNOWN
