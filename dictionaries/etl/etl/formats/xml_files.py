"""Reads the repeated elements of an XML file as records. Entities are refused, and nothing is fetched."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from utils.decoding import open_bytes, reading_errors
from utils.errors import UserError
from utils.packages import needs_package

from etl.formats.paths import only_path, same_path
from etl.pieces import PIECE_ROWS, Piece, Source, record_pieces
from etl.values import BadRow, Row

# How deep elements may be nested.
MAX_XML_DEPTH = 100
# A row of an "XML Spreadsheet 2003", which many programs export under the name .xls.
EXCEL_ROW = "{urn:schemas-microsoft-com:office:spreadsheet}Row"


def xml_pieces(source: Source) -> Iterator[Piece]:
    """Cut an XML file's records into pieces. It is read twice: to find them, and to stream them."""
    yield from record_pieces(xml_records(source, xml_records_path(source)), size=source.share(PIECE_ROWS, PIECE_ROWS))


def local_name(tag: str) -> str:
    """Drop the namespace from an element's or attribute's name.

    >>> local_name("{urn:shop}item")
    'item'
    """
    return tag.rpartition("}")[2]


def closed_elements(source: Source) -> Iterator[tuple[str, Any, Any]]:
    """Yield each element when it ends, after its path and its parent."""
    with needs_package("defusedxml"):
        from defusedxml import DefusedXmlException, ElementTree
    open_elements: list[tuple[str, Any]] = [("", None)]
    with open_bytes(source.location) as file, reading_errors(source.place):
        try:
            for event, element in ElementTree.iterparse(file, ("start", "end")):
                if event == "end":
                    yield open_elements.pop()[0], open_elements[-1][1], element
                    continue
                open_elements.append((f"{open_elements[-1][0]}/{local_name(element.tag)}".lstrip("/"), element))
                if len(open_elements) > MAX_XML_DEPTH:
                    raise UserError(f"its elements are nested over {MAX_XML_DEPTH} deep", place=source.place)
        except DefusedXmlException:
            raise UserError(
                "it declares entities, which are not expanded", "Ask for plain XML.", source.place
            ) from None
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise UserError(f"this is not XML: {error}", place=source.place) from None


def xml_records_path(source: Source) -> str:
    """Find the outermost element that repeats and has fields, unless the options name one. Show what is left out."""
    counts, with_fields = Counter[str](), dict[str, bool]()  # those with attributes are True
    attributes = Counter[str]()
    for path, parent, element in closed_elements(source):
        counts[path] += 1
        if element.tag == EXCEL_ROW:
            raise UserError("this is a workbook in Excel's XML format", "Open it and save it as .xlsx.", source.place)
        attributes.update(f"{path}/@{local_name(key)}" for key in element.attrib if "XMLSchema-instance" not in key)
        if element.attrib:
            with_fields[path] = True
        if parent is not None:
            with_fields.setdefault(path.rpartition("/")[0], False)
            parent.remove(element)
    if wanted := source.options.get("records"):
        chosen = [path for path in counts if same_path(path, wanted)]
    else:
        chosen = likely_records(counts, with_fields)
    found = only_path(chosen, [*chosen, *(path for path in with_fields if path not in chosen)], source)
    for path, count in (counts + attributes).items():
        is_child_of_ancestor = found.startswith(f"{path.rpartition('/')[0]}/")
        if is_child_of_ancestor and not f"{found}/".startswith(f"{path}/"):
            source.note(f"{source.place}: left out, beside the records: {count:,} of {path}")
    return found


def likely_records(counts: Counter[str], with_fields: dict[str, bool]) -> list[str]:
    """List the paths at which the records may be. `with_fields` has those with attributes (True) or children.

    >>> likely_records(Counter({"a": 1, "a/b": 2, "a/b/c": 6}), dict.fromkeys(["a", "a/b", "a/b/c"], False))
    ['a/b']
    """
    repeated = [path for path in with_fields if counts[path] > 1]
    if repeated:
        return [path for path in repeated if not any(path.startswith(f"{outer}/") for outer in repeated)]
    # With only one record, go down for as long as an element merely wraps another.
    path = min(counts, key=len)
    while True:
        inner = [other for other in counts if other.rpartition("/")[0] == path]
        if len(inner) != 1 or inner[0] not in with_fields or ("/" in path and with_fields[path]):
            break
        path = inner[0]
    is_clear = "/" in path or not any(other in with_fields for other in inner)
    return [path] if is_clear else [path, *inner]


def xml_records(source: Source, wanted: str) -> Iterator[Row | BadRow]:
    """Yield the elements at a path as rows."""
    for path, parent, element in closed_elements(source):
        if path == wanted and (len(element) or element.attrib or element.text or parent is not None):
            yield xml_row(element)
        if parent is not None and not path.startswith(f"{wanted}/"):
            parent.remove(element)


def xml_row(element: Any) -> Row | BadRow:
    """Make a row of an element's attributes and children. Inner names are joined, and repeated children are a list.

    >>> from xml.etree.ElementTree import fromstring
    >>> xml_row(fromstring('<item id="1"><price unit="kg">2</price><tag>a</tag><tag>b</tag></item>'))
    {'id': '1', 'price_unit': 'kg', 'price': '2', 'tag': ['a', 'b']}
    """
    fields: dict[str, list[Any]] = {}
    for name, value in xml_fields(element, ""):
        fields.setdefault(name or local_name(element.tag), []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in fields.items()} or BadRow("it is empty")


def xml_fields(element: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Yield the names and values within an element that has this name in its row."""
    prefix = f"{name}_" if name else ""
    for key, value in element.attrib.items():
        if "XMLSchema-instance" not in key:
            yield prefix + local_name(key), value
    texts = [element.text, *(child.tail for child in element)]
    if (text := "".join(filter(None, texts)).strip()) or (name and not len(element)):
        yield name, "".join(element.itertext()).strip() if text else None
    repeats = Counter(child.tag for child in element)
    for child in element:
        if repeats[child.tag] > 1 and (len(child) or child.attrib):  # its fields must stay together
            yield prefix + local_name(child.tag), xml_row(child)
        else:
            yield from xml_fields(child, prefix + local_name(child.tag))
