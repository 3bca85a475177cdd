"""What outside code does with a path, by its exact name. Code that is not listed may do anything with it."""

import posixpath
from collections.abc import Callable
from enum import Enum
from pathlib import PurePosixPath


class Mode(Enum):
    """How a path is used. Each value completes a message."""

    NAME = "is used for its name"
    SHOW = "is shown"  # or used in another way that touches no file
    READ = "is read"
    LIST = "is listed"
    WRITE = "is written"
    EITHER = "may be read or written"
    TIME = "has its time read"  # and an unpacked file has the time of its unpacking
    ESCAPE = "is passed on"  # to code that is not followed
    EXPOSE = "is found"  # and any code may use it, as it is a root or reflection reaches it
    REACH = "may be reached"  # from a path that escaped


def _table(**rows: str) -> dict[str, str]:
    return {name: role for role, names in rows.items() for name in names.split()}


# These only compute, so the tracer calls them. Nothing of the user's is run.
PURE_FUNCTIONS: dict[str, Callable[..., object]] = {
    **dict.fromkeys(["os.path.abspath", "os.path.realpath", "os.path.normpath"], posixpath.normpath),
    **{f"os.path.{name}": getattr(posixpath, name) for name in ("basename", "dirname", "split", "splitext")},
}
PURE_PATH_MEMBERS = frozenset("is_absolute match name parent parents parts stem suffix suffixes".split())
PURE_STRING_METHODS = frozenset(
    "endswith lower partition removesuffix replace rpartition rsplit rstrip split startswith strip".split()
)
# So do these, whose arguments may be known only in part.
JOINING_METHODS = frozenset("joinpath with_name with_stem with_suffix".split())
JOINING_FUNCTIONS: dict[str, Callable[..., object]] = {
    **dict.fromkeys(["os.path.join", "posixpath.join"], posixpath.join),
    **dict.fromkeys(["pathlib.Path", "pathlib.PurePath", "pathlib.PosixPath"], PurePosixPath),
}

# What a function does with a path among its arguments. A role is a `Mode`, or a case of `PathTracer._apply`.
FUNCTIONS = _table(
    same="""builtins.str builtins.repr os.fspath os.fsdecode os.fsencode os.path.normcase os.path.expanduser
        importlib.resources.as_file""",
    collect="builtins.sorted builtins.list builtins.tuple builtins.set builtins.reversed builtins.iter",
    pick="builtins.next builtins.max builtins.min",
    name="logging.getLogger",
    show="""builtins.print builtins.len builtins.bool builtins.isinstance sys.exit sys.stdout.write sys.stderr.write
        warnings.warn argparse.ArgumentParser optparse.OptionParser click.echo click.secho click.version_option
        typer.echo typer.secho rich.print sys.path.insert sys.path.append sys.path.extend sys.path.remove
        site.addsitedir""",
    open="builtins.open io.open codecs.open gzip.open bz2.open lzma.open zipfile.ZipFile tarfile.open",
    read="""os.path.exists os.path.isfile os.path.isdir os.path.getsize dotenv.load_dotenv dotenv.dotenv_values
        logging.config.fileConfig jinja2.FileSystemLoader xml.etree.ElementTree.parse openpyxl.load_workbook
        numpy.loadtxt pandas.read_csv pandas.read_excel pandas.read_json pandas.read_parquet pandas.read_table
        polars.read_csv polars.scan_csv polars.read_parquet polars.scan_parquet""",
    time="os.path.getmtime os.path.getctime",
    stat="os.stat",
    list="os.listdir pkgutil.iter_modules pkgutil.walk_packages",
    walk="os.walk",
    iterdir="os.scandir",
    matches="glob.glob glob.iglob",
    copy="shutil.copy shutil.copy2 shutil.copyfile shutil.copytree",
    move="shutil.move os.rename os.replace",
    write="""os.mkdir os.makedirs os.remove os.unlink shutil.rmtree logging.FileHandler logging.basicConfig
        logging.handlers.RotatingFileHandler logging.handlers.TimedRotatingFileHandler numpy.save numpy.savetxt
        joblib.dump urllib.request.urlretrieve""",
    # These may write there, or look in the folders above.
    either="""os.chdir contextlib.chdir os.open sqlite3.connect duckdb.connect shelve.open dbm.open
        sqlalchemy.create_engine environ.Path git.Repo rootutils.setup_root setuptools_scm.get_version""",
)
# What a method of a path does with it.
METHODS = _table(
    same="absolute expanduser as_posix as_uri encode format",
    resolve="resolve",
    open="open",
    read="read_text read_bytes exists is_file is_dir",
    stat="stat",
    iterdir="iterdir",
    glob="glob",
    rglob="rglob",
    either="rename replace",
    write="write_text write_bytes mkdir touch unlink rmdir",
)
# What a method of another object does with a path, provided that no kept code defines a method of that name.
LIBRARY_METHODS = _table(
    log="debug info warning error exception critical",  # if the result is not used
    show="startswith endswith",
    read="read",
    either="save",
    write="""to_csv to_excel to_json to_parquet to_pickle to_feather write_csv write_json write_parquet write_excel
        sink_csv sink_parquet savefig""",
)
# The attributes and functions that lead from a path to the folder above it, or to a sibling.
CLIMBS = frozenset(
    """parent parents parts with_name with_stem with_suffix pardir rsplit rpartition rfind rindex os.path.dirname
    os.path.split os.path.splitext os.path.commonpath os.pardir""".split()
)
TIMES = frozenset("getmtime getctime st_mtime st_ctime st_mtime_ns".split())

# These read folders beside the module that they are given. Each keyword that names one, with its default.
WEB_FOLDERS = {
    **dict.fromkeys(["flask.Flask", "quart.Quart"], (("template_folder", "templates"), ("static_folder", "static"))),
    **dict.fromkeys(["flask.Blueprint", "quart.Blueprint"], (("template_folder", ""), ("static_folder", ""))),
    "jinja2.PackageLoader": (("package_path", "templates"),),
}
# These read a file or a folder beside such an application.
WEB_READERS = ("from_pyfile", "from_file", "open_resource", "send_from_directory")
# These look for settings beside their caller's file.
SEEKS_SETTINGS = ("dotenv.load_dotenv", "dotenv.find_dotenv", "dotenv.dotenv_values", "decouple.config")
