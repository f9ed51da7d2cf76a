"""Reads a notebook file of format 3 or 4, and changes its cells' source and no other byte."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from bonsai_nb.core import limits
from bonsai_nb.core.errors import InputError

Span = tuple[int, int]

_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"[\s,:]*")
_OTHER_KERNELS = {"ir": "R", "julia": "Julia", "bash": "Bash", "octave": "Octave"}


class Output(NamedTuple):
    """What a cell showed, as far as that is text."""

    kind: Literal["stdout", "stderr", "value", "picture"]
    text: str
    html: str = ""


class SavedError(NamedTuple):
    type: str
    message: str


@dataclass(frozen=True)
class CodeCell:
    number: int  # its place among the code cells, from 1
    source: str
    count: int | None = None  # its execution count, if it was run before the save
    tags: tuple[str, ...] = ()
    outputs: tuple[Output, ...] = ()
    error: SavedError | None = None


@dataclass(frozen=True)
class Notebook:
    text: str  # the whole file
    cells: tuple[CodeCell, ...]
    kernel: str = ""  # the name of its kernelspec
    was_python_2: bool = False  # or may have been, which format 3 does not say

    def with_sources(self, sources: Mapping[int, str]) -> bytes:
        """The file, with these cells' source written in the style that it had."""
        pieces, done = [], 0
        for cell, (start, end) in zip(self.cells, _source_spans(self.text), strict=True):
            if sources.get(cell.number, cell.source) != cell.source:
                written = _in_style_of(self.text[start:end], sources[cell.number], self.text)
                pieces += [self.text[done:start], written]
                done = end
        return "".join([*pieces, self.text[done:]]).encode()


def read_notebook(path: Path) -> Notebook:
    """Refuses, by name, what is not a notebook in Python."""
    try:
        if path.stat().st_size > limits.RECORD_BYTES:
            raise InputError(f"{path} is larger than {limits.RECORD_BYTES // limits.MB} MB.")
        return parse_notebook(path.read_bytes(), path.name)
    except OSError as error:
        raise InputError(f"Cannot read the notebook {path}: {error.strerror}.") from None


def parse_notebook(data: bytes, name: str) -> Notebook:
    try:
        text = data.decode()
        content = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"Cannot read the notebook {name}, as JSON in UTF-8: {error}.") from None
    try:
        if content["nbformat"] not in (3, 4):
            raise InputError(f"{name} is in format {content['nbformat']}; only 3 and 4 are read.")
        sheets = content.get("worksheets", [content])
        code = [cell for sheet in sheets for cell in sheet["cells"] if cell["cell_type"] == "code"]
        cells = tuple(_code_cell(number, cell) for number, cell in enumerate(code, 1))
        metadata = content.get("metadata") or {}
        kernel = str((metadata.get("kernelspec") or {}).get("name") or "")
        version = str((metadata.get("language_info") or {}).get("version", ""))
        language = _language(metadata, kernel, code)
    except (LookupError, TypeError, AttributeError):
        raise InputError(f"Cannot read the notebook {name}: it is JSON, but no notebook.") from None
    if not re.match(r"i?python", language, re.IGNORECASE):
        raise InputError(f"Only Python notebooks can be run, and {name} is in {language}.")
    was_python_2 = version.startswith("2.") or kernel == "python2" or content["nbformat"] == 3
    return Notebook(text, cells, kernel, was_python_2)


def _language(metadata: dict[str, Any], kernel: str, code: list[dict[str, Any]]) -> str:
    stated = [
        (metadata.get("kernelspec") or {}).get("language"),
        (metadata.get("language_info") or {}).get("name"),
        _OTHER_KERNELS.get(kernel.partition("-")[0]),  # Colab names only the kernel
        metadata.get("language"),  # format 3
        *(cell.get("language") for cell in code[:1]),
    ]
    return str(next(filter(None, stated), "python"))


def _code_cell(number: int, cell: dict[str, Any]) -> CodeCell:
    outputs = cell.get("outputs") or []
    errors = (
        SavedError(str(output.get("ename", "")), str(output.get("evalue", "")))
        for output in outputs
        if output["output_type"] in ("error", "pyerr")
    )
    count = cell.get("execution_count", cell.get("prompt_number"))
    return CodeCell(
        number,
        source="".join(cell["input"] if "input" in cell else cell["source"]),
        count=count if isinstance(count, int) else None,
        tags=tuple((cell.get("metadata") or {}).get("tags") or ()),
        outputs=tuple(filter(None, map(_output, outputs))),
        error=next(errors, None),
    )


def _output(output: dict[str, Any]) -> Output | None:
    if output["output_type"] == "stream":
        is_error = output.get("name", output.get("stream")) == "stderr"
        return Output("stderr" if is_error else "stdout", "".join(output.get("text", "")))
    if output["output_type"] in ("error", "pyerr"):
        return None
    data = output.get("data", output)  # format 3 has no bundle, and short names for the types
    text = "".join(data.get("text/plain", data.get("text", "")))
    html = "".join(data.get("text/html", data.get("html", "")))
    is_picture = any(kind.startswith("image/") or kind in ("png", "jpeg", "svg") for kind in data)
    return Output("picture" if is_picture else "value", text, html)


def _source_spans(text: str) -> Iterator[Span]:
    """Where each code cell's source is in the file."""
    top = _members(text, text.index("{"))
    sheets = [top]
    if "worksheets" in top:
        sheets = [_members(text, start) for start, _ in _items(text, top["worksheets"][0])]
    for sheet in sheets:
        for start, _ in _items(text, sheet["cells"][0]):
            cell = _members(text, start)
            if json.loads(text[slice(*cell["cell_type"])]) == "code":
                yield cell["input"] if "input" in cell else cell["source"]


def _items(text: str, opening: int) -> Iterator[Span]:
    """The values in a JSON array, or the keys and values in turn of an object."""
    end = opening + 1
    while (gap := _BETWEEN.match(text, end)) and text[gap.end()] not in "]}":
        end = _DECODER.raw_decode(text, gap.end())[1]
        yield gap.end(), end


def _members(text: str, opening: int) -> dict[str, Span]:
    spans = list(_items(text, opening))
    pairs = zip(spans[::2], spans[1::2], strict=True)
    return {json.loads(text[slice(*key)]): value for key, value in pairs}


def _in_style_of(old: str, source: str, whole: str) -> str:
    """`source` as JSON, laid out like `old`. A line that stays keeps its very escapes."""
    is_escaped = whole.isascii() and bool(re.search(r"(?<!\\)\\u(?!00[0-7])", whole))
    if old.startswith('"'):
        return json.dumps(source, ensure_ascii=is_escaped)
    spans = list(_items(old, 0))
    kept = {json.loads(old[start:end]): old[start:end] for start, end in spans}
    lines = [
        kept.get(line) or json.dumps(line, ensure_ascii=is_escaped)
        for line in re.findall(r"[^\n]*\n|[^\n]+", source)
    ]
    if not spans:
        return f"[{', '.join(lines)}]"
    opening, closing = old[: spans[0][0]], old[spans[-1][1] :]
    between = old[spans[0][1] : spans[1][0]] if len(spans) > 1 else "," + opening[1:]
    return opening + between.join(lines) + closing
