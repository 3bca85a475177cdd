from .c import C
def f():
    from . import c
    return C + c.C
def g():
    return 2
