"""Tables that a library reads: Parquet and Feather, Excel, and NumPy's arrays.

Each is written afresh from what is left, so nothing hides in a dictionary or a shared string. The
same selection always gives the same bytes, as a run's outcome is found again by their hash.
"""

import io
import json
import operator
import zipfile
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from bonsai_nb.reducer.data.document import plain_value
from bonsai_nb.reducer.data.tables import Remainder, Sheet, Table, header_of, titles_of


def arrow(data: bytes) -> Table:
    import pyarrow
    from pyarrow import feather, parquet

    is_parquet = data.startswith(b"PAR1")
    table = (parquet if is_parquet else feather).read_table(pyarrow.BufferReader(data))
    column = cache(lambda c: table.column(c).to_pylist())

    def row_text(row: int) -> str:
        return " ".join(str(column(c)[row]) for c in range(table.num_columns))

    def cell(row: int, c: int) -> Any:
        return table.column(c)[row].as_py()

    def write(remainders: dict[int, Remainder]) -> bytes:
        rows, columns, plain = remainders[0]
        left = table.select(columns).take(pyarrow.array(rows, pyarrow.int64()))
        changed = {c for _, c in plain}
        for index, c in enumerate(columns):
            field = left.field(index)
            if c in changed or pyarrow.types.is_dictionary(field.type):
                values = zip(rows, left.column(index).to_pylist(), strict=True)
                new = [_plain_at(plain, row, c, value) for row, value in values]
                left = left.set_column(index, field, pyarrow.array(new, field.type))
        left = left.replace_schema_metadata(_metadata(table.schema, left.column_names, len(rows)))
        stream = io.BytesIO()
        if is_parquet:
            parquet.write_table(left, stream)
        else:
            feather.write_feather(left, stream)
        return stream.getvalue()

    return Table([Sheet("", table.num_rows, table.column_names, cell, row_text)], write)


def _plain_at(plain: Mapping[tuple[int, int], int], row: int, column: int, value: Any) -> Any:
    return plain_value(value, plain[row, column]) if (row, column) in plain else value


def _metadata(schema: Any, names: list[str], height: int) -> dict[str, str]:
    """What pandas needs to give the same dtypes and index, for the columns that are left."""
    if not (described := schema.pandas_metadata):
        return {}
    described["columns"] = [c for c in described["columns"] if c["field_name"] in names]
    described["index_columns"] = [
        index if isinstance(index, str) else index | {"start": 0, "stop": height, "step": 1}
        for index in described["index_columns"]
        if index in names or not isinstance(index, str)
    ]
    described.pop("attributes", None)
    return {"pandas": json.dumps(described)}


def excel(data: bytes) -> Table:
    """Cells keep their types and number formats. A formula becomes its saved value."""
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    grids = [
        [[(cell.value, cell.number_format) for cell in row] for row in sheet.iter_rows()]
        for sheet in book.worksheets
    ]
    tabs = [sheet.title for sheet in book.worksheets]
    heads = [header_of(_as_texts(grid[:200])) if any(grid[:200]) else 0 for grid in grids]
    titles = [
        titles_of([[value for value, _ in row] for row in grid[:head]])
        for grid, head in zip(grids, heads, strict=True)
    ]
    grids = [grid[head:] for grid, head in zip(grids, heads, strict=True)]

    def cell(grid: list[Any], row: int, column: int) -> Any:
        cells = grid[row + 1]
        return cells[column][0] if column < len(cells) else None

    def row_text(grid: list[Any], row: int) -> str:
        return " ".join(str(value) for value, _ in grid[row + 1])

    def write(remainders: dict[int, Remainder]) -> bytes:
        new = openpyxl.Workbook()
        new.remove(new.worksheets[0])
        for s, (rows, columns, plain) in remainders.items():
            sheet = new.create_sheet(tabs[s])
            for (row, c), title in titles[s].items():  # no wider than the table, or it adds columns
                place = heads[s] + row + 2, min(c + 1, len(columns))
                sheet.cell(*place, _plain_at(plain, row, c, title))
            for down, row in enumerate([-1, *rows] if grids[s] else [], heads[s] + 1):
                cells = grids[s][row + 1]
                for across, c in enumerate((c for c in columns if c < len(cells)), 1):
                    value, style = cells[c]
                    if value is not None:
                        made = sheet.cell(down, across, _plain_at(plain, row, c, value))
                        made.number_format = style
                        made.data_type = "s" if made.data_type == "f" else made.data_type
        stream = io.BytesIO()
        new.save(stream)
        with zipfile.ZipFile(stream) as saved:
            members = {name: saved.read(name) for name in saved.namelist()}
        namespace = "http://schemas.openxmlformats.org/package/2006/metadata/core-properties"
        members["docProps/core.xml"] = f'<coreProperties xmlns="{namespace}"/>'.encode()  # undated
        return _zipped(members)

    sheets = []
    for s, grid in enumerate(grids):
        width = max(map(len, grid), default=0)
        names = [str(cell(grid, -1, c) or f"column {c + 1}") for c in range(width)]
        read, text = partial(cell, grid), partial(row_text, grid)
        line = partial(operator.add, heads[s] + 2)
        sheets.append(Sheet(tabs[s], max(len(grid) - 1, 0), names, read, text, line, titles[s]))
    return Table(sheets, write)


def _as_texts(rows: list[list[tuple[Any, Any]]]) -> list[list[str]]:
    """All of one width."""
    width = max(map(len, rows))
    texts = (["" if value is None else str(value) for value, _ in row] for row in rows)
    return [row + [""] * (width - len(row)) for row in texts]


def arrays(data: bytes) -> Table:
    """Rows are the first axis, and columns the second or a record's fields.

    Arrays of one length share their rows, as X and y do. One that holds pickles is not opened.
    """
    import numpy

    loaded = numpy.load(io.BytesIO(data), allow_pickle=False)
    is_one = isinstance(loaded, numpy.ndarray)
    named = {"": loaded} if is_one else dict(loaded)
    groups: dict[int, list[tuple[str, Any]]] = {}  # for each length, a name and a key per column
    for name, array in named.items():
        if array.ndim:
            keys = array.dtype.names or (range(array.shape[1]) if array.ndim == 2 else [None])
            groups.setdefault(len(array), []).extend((name, key) for key in keys)
    layouts = list(groups.values())

    def view(array: Any, key: Any) -> Any:
        return array if key is None else array[key] if isinstance(key, str) else array[:, key]

    def cell(layout: list[tuple[str, Any]], row: int, column: int) -> Any:
        name, key = layout[column]
        return view(named[name], key)[row]

    def row_text(layout: list[tuple[str, Any]], row: int) -> str:
        texts = (name for name in dict(layout) if named[name].dtype.kind in "USV")
        return " ".join(str(named[name][row]) for name in texts)

    def left_of(name: str, layout: list[tuple[str, Any]], chosen: Remainder) -> Any:
        array = named[name][numpy.array(chosen.rows, int)]
        places = {row: index for index, row in enumerate(chosen.rows)} if chosen.plain else {}
        for (row, c), number in chosen.plain.items():
            if layout[c][0] == name:
                _make_plain(view(array, layout[c][1]), places[row], number)
        keys = [layout[c][1] for c in chosen.columns if layout[c][0] == name]
        if not keys or keys == [None]:
            return array if keys else None
        if not array.dtype.names:
            return array[:, keys]
        return array[keys].astype([(key, array.dtype[key]) for key in keys])

    def write(remainders: dict[int, Remainder]) -> bytes:
        left = {name: array for name, array in named.items() if not array.ndim}
        for s, chosen in remainders.items():
            left |= {name: left_of(name, layouts[s], chosen) for name in dict(layouts[s])}
        saved = {
            f"{name}.npy": _saved(partial(numpy.save, arr=array))
            for name, array in left.items()
            if array is not None
        }
        return saved.get(".npy", b"") if is_one else _zipped(saved)

    sheets = [
        Sheet(
            ", ".join(dict(layout)),
            height,
            [_column_name(name, key) for name, key in layout],
            partial(cell, layout),
            partial(row_text, layout),
        )
        for height, layout in groups.items()
    ]
    return Table(sheets, write)


def _column_name(name: str, key: Any) -> str:
    if key is None:
        return name or "value"
    return f"{name} {key if isinstance(key, str) else f'column {key + 1}'}".strip()


def _make_plain(column: Any, row: int, number: int) -> None:
    import numpy

    old = column[row : row + 1]
    if old.dtype.kind in "US":
        old[...] = plain_value(old.flat[0].item(), number) if old.size else ""
    elif old.dtype.kind in "iufcmM":
        old[old == old] = numpy.array(number).astype(old.dtype)  # NaN stays


def _saved(save: Callable[[io.BytesIO], None]) -> bytes:
    stream = io.BytesIO()
    save(stream)
    return stream.getvalue()


def _zipped(members: Mapping[str, bytes]) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as zipped:
        for name, content in members.items():
            zipped.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)
    return stream.getvalue()
