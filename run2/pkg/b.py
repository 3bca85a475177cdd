from .c import C


def f():
    from . import c
    return C + c.C
