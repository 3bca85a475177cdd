"""What outside code does with a path, by its exact name. Code that is not listed may do anything with it."""

import posixpath
from collections.abc import Callable
from enum import Enum
from pathlib import PurePosixPath


class Mode(Enum):
    """How a path is used. Each value completes a message."""

    NAME = "is used for its name"
    ENTER = "is a folder on the way"
    FIND = "is looked for"
    LIST = "is listed"  # so the files must be there, whatever they hold
    READ = "is read"
    SERVE = "is served"  # as a web application's templates are, which belong to it wherever they lie
    IMPORT = "is put on the import path"
    WRITE = "is written"
    EITHER = "may be read or written"
    TIME = "has its time read"  # and an unpacked file has the time of its unpacking
    CLIMB = "is read by a name that may hold `..`"
    SEARCH = "may be searched"  # by code that is not followed, and that only reads
    ESCAPE = "is passed on"  # to code that is not followed


READING = (Mode.FIND, Mode.LIST, Mode.READ, Mode.SERVE)
OPEN_ENDED = (Mode.CLIMB, Mode.SEARCH, Mode.ESCAPE)  # these may lead to other files than the path's own


def _table(**rows: str) -> dict[str, str]:
    return {name: role for role, names in rows.items() for name in names.split()}


# These only compute, so the tracer calls them. Nothing of the user's is run.
PURE_FUNCTIONS: dict[str, Callable[..., object]] = {
    **dict.fromkeys(["os.path.abspath", "os.path.realpath", "os.path.normpath"], posixpath.normpath),
    **dict.fromkeys(["pathlib.Path", "pathlib.PurePath", "pathlib.PosixPath"], PurePosixPath),
    **{f"os.path.{name}": getattr(posixpath, name) for name in ("basename", "dirname", "join", "split", "splitext")},
}
PURE_ATTRIBUTES = frozenset("name parent parents stem suffix suffixes".split())
PURE_METHODS = frozenset("joinpath with_name with_stem with_suffix".split())

# What a function does with a path among its arguments. A role is a `Mode`, or a case of `_apply` in `paths.py`.
FUNCTIONS = _table(
    same="builtins.str os.fspath os.path.normcase os.path.expanduser importlib.resources.as_file",
    collect="builtins.sorted builtins.list builtins.tuple builtins.set builtins.reversed builtins.iter",
    pick="builtins.next builtins.max builtins.min",
    default="os.getenv os.environ.get",
    name="logging.getLogger",
    show="""builtins.print builtins.len builtins.bool builtins.isinstance sys.exit sys.stdout.write sys.stderr.write
        warnings.warn argparse.ArgumentParser optparse.OptionParser click.echo click.secho click.version_option
        typer.echo typer.secho rich.print sys.path.remove""",
    extends_imports="sys.path.insert sys.path.append sys.path.extend site.addsitedir",
    open="builtins.open io.open codecs.open gzip.open bz2.open lzma.open zipfile.ZipFile tarfile.open",
    parse="""json.load tomllib.load tomli.load toml.load csv.reader csv.DictReader pickle.load yaml.safe_load
        yaml.safe_load_all hashlib.file_digest shutil.copyfileobj builtins.enumerate""",
    find="os.access os.path.exists os.path.isfile os.path.isdir",
    list="os.listdir pkgutil.iter_modules pkgutil.walk_packages",
    read="""os.path.getsize dotenv.load_dotenv dotenv.dotenv_values logging.config.fileConfig jinja2.FileSystemLoader
        xml.etree.ElementTree.parse openpyxl.load_workbook numpy.load numpy.loadtxt joblib.load pandas.read_csv
        pandas.read_excel pandas.read_json pandas.read_parquet pandas.read_pickle pandas.read_table""",
    scan="polars.read_csv polars.scan_csv polars.read_parquet polars.scan_parquet",
    time="os.path.getmtime os.path.getctime",
    stat="os.stat",
    walk="os.walk",
    matches="glob.glob glob.iglob",
    copy="shutil.copy shutil.copy2 shutil.copyfile shutil.copytree",
    mkdir="os.mkdir os.makedirs",
    write="""logging.FileHandler logging.basicConfig logging.handlers.RotatingFileHandler
        logging.handlers.TimedRotatingFileHandler numpy.save numpy.savetxt joblib.dump urllib.request.urlretrieve""",
    either="""os.remove os.unlink os.rename os.replace shutil.move shutil.rmtree sqlite3.connect duckdb.connect
        shelve.open dbm.open""",
)
# What a method of a path does with it.
METHODS = _table(
    same="absolute expanduser as_posix",
    resolve="resolve",
    format="format",
    name="endswith",
    open="open",
    find="exists is_file is_dir",
    read="read_text read_bytes",
    stat="stat",
    iterdir="iterdir",
    glob="glob",
    rglob="rglob",
    either="rename unlink rmdir touch",
    mkdir="mkdir",
    write="write_text write_bytes",
)
# These methods of an open file or archive give only its contents.
STREAM_METHODS = frozenset("read readline readlines seek close namelist getnames extractall".split())
# What a method of another object does with a path, provided that no kept code defines a method of that name.
LIBRARY_METHODS = _table(
    log="debug info warning error exception critical",  # if the result is not used
    read="read startswith",
    write="""to_csv to_excel to_json to_parquet to_pickle to_feather write_csv write_json write_parquet write_excel
        sink_csv sink_parquet savefig""",
)
# What these decorate is called with the same arguments, and its result is handed back.
PLAIN_DECORATORS = frozenset(
    """functools.cache functools.lru_cache functools.cached_property builtins.property builtins.classmethod
    dataclasses.dataclass""".split()
)
PROPERTIES = frozenset({"builtins.property", "functools.cached_property"})

# These read folders beside the module that they are given. Each keyword that names one, with its default.
WEB_FOLDERS = {
    **dict.fromkeys(["flask.Flask", "quart.Quart"], (("template_folder", "templates"), ("static_folder", "static"))),
    **dict.fromkeys(["flask.Blueprint", "quart.Blueprint"], (("template_folder", ""), ("static_folder", ""))),
    "jinja2.PackageLoader": (("package_path", "templates"),),
}
# The attributes in which such an application keeps a folder, and where that is by default.
WEB_ATTRIBUTES = {"root_path": "", "static_folder": "static", "instance_path": "../instance"}
# These look for settings beside their caller's file.
SEEKS_SETTINGS = ("dotenv.load_dotenv", "dotenv.find_dotenv", "dotenv.dotenv_values", "decouple.config")
