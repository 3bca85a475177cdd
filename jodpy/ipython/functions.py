"""`put`, `get` and `getrx` as `jodpy` offers them."""

from jodpy.api.building import getrx as getrx
from jodpy.api.putting import put as put
from jodpy.api.reading import get as get
