"""Which files are data, and how each is opened."""

import contextlib
import gzip
import io
import posixpath
import zlib
from collections.abc import Callable, Set

from bonsai_nb.core import limits
from bonsai_nb.languages.table import language_of
from bonsai_nb.reducer.data import binary, tables, trees
from bonsai_nb.reducer.data.document import Document, Plain, Unit, Unreadable

_READERS: dict[str, Callable[[bytes], Document]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv"), tables.delimited),
    **dict.fromkeys((".jsonl", ".ndjson"), tables.json_lines),
    **dict.fromkeys((".parquet", ".pq", ".feather", ".arrow"), binary.arrow),
    **dict.fromkeys((".xlsx", ".xlsm"), binary.excel),
    **dict.fromkeys((".npy", ".npz"), binary.arrays),
    **dict.fromkeys((".yaml", ".yml"), trees.yaml_tree),
    **dict.fromkeys((".xml", ".svg", ".gpx", ".kml", ".rss", ".xhtml"), trees.xml_tree),
    **dict.fromkeys((".json", ".geojson"), trees.json_tree),
}
_NOT_DATA = (".toml", ".jsonc", ".ipynb", ".mk", ".lock", ".vue", ".svelte", ".pyi")


def has_format(path: str) -> bool:
    return posixpath.splitext(path.lower().removesuffix(".gz"))[1] in _READERS


def may_be_data(path: str) -> bool:
    name = posixpath.basename(path)
    is_code = language_of(path) not in ("", "sql") or name.lower().endswith("makefile")
    return not is_code and not name.endswith(_NOT_DATA)


def open_document(path: str, data: bytes) -> Document:
    """A file that is not what its name says, which may be the very bug, is opened as text."""
    stem, suffix = posixpath.splitext(path.lower())
    if suffix == ".gz":
        return _Compressed(open_document(stem, _unpacked(data)))
    readers = [_READERS[suffix]] if suffix in _READERS else []
    if data.lstrip()[:1] in (b"{", b"["):  # piped input, say
        readers += [trees.json_tree, tables.json_lines]
    elif not readers and b"\0" not in data and tables.has_secret_column(data):
        readers.append(tables.delimited)  # as lines, the values could lose the name above them
    for read in readers:
        try:
            return read(data)
        except ImportError as error:
            raise Unreadable(f"reducing it needs {error.name} beside bonsai_nb") from None
        except Exception:  # each library has its own errors for a damaged file
            continue
    with contextlib.suppress(Unreadable, UnicodeError):
        return trees.Lines(data)
    raise Unreadable("it is in no format that can be reduced")


def _unpacked(data: bytes) -> bytes:
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.DATA_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise Unreadable("it is damaged") from None
    if len(content) > limits.DATA_BYTES:
        raise Unreadable(f"it unpacks to more than {limits.DATA_BYTES // limits.MB} MB")
    return content


class _Compressed:
    def __init__(self, inner: Document):
        self._inner = inner
        self.level = inner.level
        self.values = inner.values
        self.under = inner.under
        self.text = inner.text
        self.name = inner.name
        self.label = inner.label

    def render(self, gone: Set[Unit], plain: Plain) -> bytes:
        return gzip.compress(self._inner.render(gone, plain), 1, mtime=0)
