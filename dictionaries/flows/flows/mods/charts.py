"""The `image-charts` mod."""

from urllib.parse import quote

from utils.errors import UserError

from flows.entries import Entry, mod
from flows.values import from_bytes, text_of

CHART_KEYS = ["chs", "cht", "chtt", "chxt", "chxs"]  # The parameters that an entry may give.


@mod(
    required=["data"],
    fields=["data", "var", *CHART_KEYS],
    verbatim=["chs", "cht", "chxt", "chxs"],
    refuses="none",  # the service has many more parameters, all much alike
)
def image_charts_mod(entry: Entry) -> None:
    """Build and print the URL of a chart. `data` is a file of three lines: axis labels, series names and values."""
    file = entry.path("data")
    lines = from_bytes(entry.executor.read_file(file)).removeprefix("\ufeff").splitlines()
    if len(lines) < 3:
        raise UserError("it needs three lines: axis labels, series names and values", place=file)
    given = [name for name in entry.fields if name in CHART_KEYS and entry.has(name)]
    parameters = {name: entry.path(name) if name == "chtt" else text_of(entry.fields[name]) for name in given}
    parameters |= {"chxl": f"0:|{lines[0]}", "chdl": lines[1], "chd": f"a:{lines[2]}"}
    query = "&".join(f"{name}={quote(value, ':,|', errors='surrogateescape')}" for name, value in parameters.items())
    entry.result["result"] = url = f"https://image-charts.com/chart?{query}"
    entry.console.say(url)
    entry.store(url)
