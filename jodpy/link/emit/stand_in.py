"""The code below is copied into each script whose linked definitions need the name of their module."""

_jod_script = __name__


def _jod_module(name: str, /, **renamed: str) -> str:
    """The `__name__` under which a linked module's code runs. pickle and others find its definitions by that."""
    import builtins
    import importlib.util
    import sys
    import types

    names = builtins.globals()

    class Module(types.ModuleType):
        __dict__ = builtins.property(lambda _: names)  # where annotations are looked up

        def __getattr__(self, key: str) -> object:
            found, caller = names.get(renamed.get(key, key)), sys._getframe(1)
            # No other Python can import this module, so cloudpickle has to send the code itself.
            is_sent = "cloudpickle" in caller.f_code.co_filename + (caller.f_back or caller).f_code.co_filename
            if (key == "__file__" and found) or (getattr(found, "__module__", None) == self.__name__ and not is_sent):
                return found
            raise AttributeError(f"{self.__name__} is linked into a script without {key}; build that with `--carry`")

        def __setattr__(self, key: str, value: object) -> None:
            names[renamed.get(key, key)] = value

    def is_free(top: str) -> bool:
        """A script that is imported must not hide its host's modules."""
        if top in sys.modules:
            return getattr(sys.modules[top], "__dict__", None) is names
        return _jod_script.endswith("main__") or not getattr(importlib.util.find_spec(top), "origin", None)

    while name == _jod_script or not is_free(name.partition(".")[0]):
        if not renamed:
            return _jod_script
        name = f"_{name}"
    sys.modules[package := name] = Module(name)
    while package := package.rpartition(".")[0]:
        sys.modules.setdefault(package, Module(package))
    return name
