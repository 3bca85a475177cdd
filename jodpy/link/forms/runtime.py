"""Functions that are copied into built files. Each stands alone, and imports little until it has to unpack."""


def _jod_unpack(digest: str, texts: "dict[str, str]", archive: "str | bytes") -> str:
    """Put the carried files first on the import path, here and in child processes. Returns their folder."""
    import os
    import sys

    def is_shared(info: os.stat_result) -> bool:
        if sys.platform == "win32":  # where a user's own folders are private
            return False
        if info.st_uid not in (0, os.geteuid()):
            return True
        if info.st_mode & 0o1022 != 0o020:  # in a sticky folder, only its owner can replace an entry
            return bool(info.st_mode & 0o002) and not info.st_mode & 0o1000
        import grp
        import pwd

        group = grp.getgrgid(info.st_gid)  # many systems give each user a group of their own
        return bool(group.gr_mem) or group.gr_name != pwd.getpwuid(os.geteuid()).pw_name

    def is_safe(path: str) -> bool:
        """Whether no other user can replace it, or any folder above it."""
        try:
            if os.path.lexists(path) and is_shared(os.lstat(path)):
                return False
        except (OSError, KeyError):
            return False
        return path == os.path.dirname(path) or is_safe(os.path.dirname(path))

    def is_ready(folder: str) -> bool:
        is_intact = os.path.isdir(folder) and not os.path.exists(f"{folder}.written")
        info = os.lstat(folder) if is_intact and is_safe(folder) else None
        return info is not None and (sys.platform == "win32" or (info.st_uid, info.st_mode & 0o77) == (os.geteuid(), 0))

    def unpack(parent: str) -> str:
        import base64
        import io
        import pathlib
        import shutil
        import tempfile
        import zipfile

        for path in (os.path.dirname(parent), parent):
            os.makedirs(path, 0o700, exist_ok=True)
        draft, folder = tempfile.mkdtemp(".part", digest, parent), os.path.join(parent, digest)
        try:
            with zipfile.ZipFile(archive if isinstance(archive, str) else io.BytesIO(base64.b64decode(archive))) as zip:
                for member in zip.infolist():
                    os.chmod(zip.extract(member, draft), member.external_attr >> 16 & 0o755)
            for name, text in texts.items():
                pathlib.Path(draft, name).parent.mkdir(parents=True, exist_ok=True)
                pathlib.Path(draft, name).write_bytes(text[1:].encode("utf-8", "surrogateescape"))
            os.rename(draft, folder)  # so that it is whole or absent
        except OSError:
            if not is_ready(folder):  # else another process was quicker
                raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        for unfinished in pathlib.Path(parent).glob(f"{digest}*.part"):  # left by a kill, or no longer needed
            shutil.rmtree(unfinished, ignore_errors=True)
        return folder

    def find_or_unpack() -> str:
        caches = os.getenv("XDG_CACHE_HOME"), os.getenv("LOCALAPPDATA"), os.path.expanduser("~/.cache")
        parents = [os.path.realpath(os.path.join(path, "jodpy")) for path in caches if path and os.path.isabs(path)][:1]
        inherited = [os.path.dirname(path) for path in sys.path if str(path).endswith(digest)]
        for parent in parents + inherited:
            if is_ready(folder := os.path.join(parent, digest)):
                return folder
        import atexit
        import contextlib
        import shutil
        import tempfile

        with contextlib.suppress(OSError):
            if parents and is_safe(parents[0]) and is_ready(folder := unpack(parents[0])):
                return folder
        private, process = os.path.realpath(tempfile.mkdtemp(prefix="jodpy-")), os.getpid()
        atexit.register(lambda: shutil.rmtree(private, ignore_errors=True) if os.getpid() == process else None)
        return unpack(private)

    folder = find_or_unpack()
    sys.path[:] = [folder, *(path for path in sys.path if path != folder)]
    others = [path for path in os.getenv("PYTHONPATH", "").split(os.pathsep) if path not in ("", folder)]
    os.environ["PYTHONPATH"] = os.pathsep.join([folder, *others])
    return folder


def _jod_watch(folder: str, libraries: "list[str]") -> None:
    """Fail at the end if the job wrote among its own unpacked files, where nobody would look for its output."""
    import atexit
    import os
    import sys

    def files(parent: str) -> "set[tuple[str, int, int]]":
        found = set()
        try:
            for entry in os.scandir(parent):
                if parent == cache and entry.path != folder and not entry.name[:32].strip("0123456789abcdef"):
                    continue  # another build's
                if not entry.is_dir(follow_symlinks=False):
                    found.add((entry.path, entry.stat().st_mtime_ns, entry.stat().st_size))
                elif entry.name != "__pycache__" and (parent != folder or entry.name not in libraries):
                    found |= files(entry.path)
        except OSError:  # another process removed it
            pass
        return found

    def report() -> None:
        written = sorted(files(cache) - before)
        for path, _, _ in written[:5]:
            advice = "Move that file to safety, and build the job with `--beside MODULE`."
            print(f"error: the job wrote {path}, which is only a cache of its code. {advice}", file=sys.stderr)
        if written:
            open(f"{folder}.written", "w").close()  # so that no later run takes the output for its data
            if __name__ == "__main__":  # a host that imports the job keeps its own status
                fail()

    def fail() -> None:
        """Only `os._exit` can change the status by now, and it would lose what open files still buffer."""
        import contextlib
        import gc
        import io

        for stream in (found for found in gc.get_objects() if issubclass(type(found), io.IOBase)):
            with contextlib.suppress(Exception):
                stream.flush()
        os._exit(1)

    cache = os.path.dirname(folder)  # where a path ends up that climbs above the import root
    before = files(cache)
    atexit.register(report)


def _jod_share(folder: str) -> None:
    """Have any Python that a child process starts find the unpacked files, whatever environment it is given."""
    import functools
    import os
    import subprocess
    import sys

    start = subprocess.Popen.__init__

    @functools.wraps(start)
    def with_files(self, args, *others, **options):  # type: ignore[no-untyped-def]
        env = os.environ if options.get("env") is None else options["env"]
        if folder in sys.path:
            paths = [path for path in str(env.get("PYTHONPATH", "")).split(os.pathsep) if path]
            path = os.pathsep.join(dict.fromkeys([*paths, folder]))
            options["env"] = {**env, "PYTHONPATH": path, "JOD_SCRIPT": os.getenv("JOD_SCRIPT", "")}
        start(self, args, *others, **options)

    subprocess.Popen.__init__ = with_files  # type: ignore[method-assign]


def _jod_check(needs: str, oldest: "tuple[int, int]", suffixes: "list[str]", machines: "list[str]") -> None:
    """Stop with a plain message on a Python that cannot load what this file holds."""
    import os
    import sys
    from importlib.machinery import EXTENSION_SUFFIXES

    processor = os.uname().machine if hasattr(os, "uname") else os.getenv("PROCESSOR_ARCHITECTURE", "")
    machine = f"{sys.platform} {processor.lower()}"
    if sys.version_info < oldest or set(suffixes) - set(EXTENSION_SUFFIXES) or (machines and machine not in machines):
        here = f"Python {sys.version_info[0]}.{sys.version_info[1]} on {machine}"
        sys.exit(f"error: this file needs {needs}, but this is {here}.\nRun it there, or build it again for this one.")


def _jod_launch(names: "dict[str, object]", digest: str, has_pth: bool, libraries: "list[str]") -> None:
    """Unpack this `.pyz`, and run its job in the globals `names`, as if the job were the file."""
    import sys
    from importlib.machinery import SourceFileLoader

    file = str(names["__file__"])[: -len("/__main__.py")]
    sys.path[:] = [path for path in sys.path if path != file]
    folder = _jod_unpack(digest, {}, file)
    _jod_watch(folder, libraries)
    if has_pth:
        __import__("site").addsitedir(folder)
    # With no `__spec__`, multiprocessing starts a child by running `__file__` again.
    names.update(__file__=file, __spec__=None, _jod_files=folder)
    exec(SourceFileLoader("job", f"{folder}/__job__.py").get_code("job") or "", names)


def _jod_locate(names: "dict[str, object]", digest: str, has_pth: bool, libraries: "list[str]") -> str:
    """The folder of this module's `.zip`, which is unpacked here if the host has not done so."""
    import os
    import sys

    folder = os.path.dirname(os.path.abspath(str(names["__file__"])))
    if os.path.isfile(folder):
        names["__file__"], folder = folder, _jod_unpack(digest, {}, folder)
        _jod_watch(folder, libraries)
    elif folder not in sys.path:
        sys.path.insert(0, folder)
    if has_pth:
        __import__("site").addsitedir(folder)
    return folder
