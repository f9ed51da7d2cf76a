"""Whether a line of a test depends on the project's code, or would fail whatever that did."""

import ast
import re
from collections.abc import Collection

from bonsai_nb.analysis.syntax import Definition, Function, line_range
from bonsai_nb.core.edits import lines_of, parse_python

_INERT_FIXTURES = {"self", "cls", "tmp_path", "tmpdir", "monkeypatch", "request"}
_BLOCKS = (ast.If, ast.For, ast.While, ast.With, ast.AsyncWith, ast.AsyncFor, ast.Try, ast.Match)


def python_depends(text: str, line: int, modules: Collection[str]) -> bool:
    """By data, through names, or by control, through the blocks around the line."""
    module = parse_python(text)
    if module is None:
        return False
    tainted = _tainted(module, modules)
    around = [n for n in ast.walk(module) if isinstance(n, ast.stmt) and line in line_range(n)]
    if not around:
        return False
    innermost = around[-1]
    conditions = [part for block in around if isinstance(block, _BLOCKS) for part in _guards(block)]
    functions = [node for node in around if isinstance(node, Function)]
    # An earlier `if ok: return` decides whether the line is reached, too.
    for earlier in ast.walk(functions[-1]) if functions else ():
        if isinstance(earlier, _BLOCKS) and earlier.lineno < line:
            if any(isinstance(node, ast.Return) for node in ast.walk(earlier)):
                conditions += _guards(earlier)
    subject = innermost.test if isinstance(innermost, ast.Assert) else innermost
    return any(_names(node) & tainted for node in [subject, *conditions])


def _guards(block: ast.stmt) -> list[ast.AST]:
    if isinstance(block, ast.Try):
        return list(block.body)
    fields = (getattr(block, name, None) for name in ("test", "iter", "subject"))
    return [*filter(None, fields), *getattr(block, "items", [])]


def _tainted(module: ast.Module, modules: Collection[str]) -> set[str]:
    tainted: set[str] = set()
    flows: list[tuple[set[str], set[str]]] = []  # from any of these, to all of those
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            own = (alias for alias in node.names if alias.name.partition(".")[0] in modules)
            tainted |= {alias.asname or alias.name.partition(".")[0] for alias in own}
        elif isinstance(node, ast.ImportFrom):
            if node.level or (node.module or "").partition(".")[0] in modules:
                tainted |= {alias.asname or alias.name for alias in node.names}
        elif isinstance(node, Definition):
            flows.append((_names(node), {node.name}))
            if isinstance(node, Function):
                # Fixtures and a helper's arguments may carry anything; listed values do not.
                listed = re.findall(r"\w+", " ".join(map(ast.unparse, node.decorator_list)))
                tainted |= {a.arg for a in node.args.args} - _INERT_FIXTURES - set(listed)
        elif isinstance(node, ast.stmt | ast.withitem | ast.comprehension):
            parts = (
                [*_guards(node), *filter(None, [getattr(node, "target", None)])]
                if isinstance(node, _BLOCKS)
                else [node]
            )
            if isinstance(node, ast.With | ast.Try):  # `with raises(E) as caught`, `except E as e`
                caught = {h.name for h in getattr(node, "handlers", []) if h.name}
                flows.append((_names(node), caught | _stored(getattr(node, "items", []))))
            elif not isinstance(node, ast.If | ast.While | ast.Assert):
                passed = [
                    a for p in parts for c in ast.walk(p) if isinstance(c, ast.Call) for a in c.args
                ]
                changed = {a.id for a in passed if isinstance(a, ast.Name)}
                changed |= (
                    _names(node.value.func)
                    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
                    else set()
                )
                flows.append(
                    (
                        set().union(*map(_names, parts)),
                        _stored(parts) | changed - {"pytest", "self", "print"},
                    )
                )
    if "*" in tainted:  # any name that the file does not bind may be the project's
        tainted |= _names(module) - _stored([module]) - set(dir(__builtins__)) - {"pytest", "self"}
    while new := {n for sources, targets in flows if sources & tainted for n in targets} - tainted:
        tainted |= new
    return tainted


def _names(node: ast.AST) -> set[str]:
    """`self.x` counts as a name of its own, or one attribute would taint every assertion."""
    names = {n.id for n in ast.walk(node) if isinstance(n, ast.Name)} - {"self"}
    owned = (n for n in ast.walk(node) if isinstance(n, ast.Attribute))
    return names | {n.attr for n in owned if getattr(n.value, "id", "") == "self"}


def _stored(nodes: Collection[ast.AST]) -> set[str]:
    parts = (part for node in nodes for part in ast.walk(node))
    return {
        name for p in parts if isinstance(getattr(p, "ctx", None), ast.Store) for name in _names(p)
    }


def script_depends(text: str, line: int, modules: Collection[str]) -> bool:
    """The same question for JavaScript and TypeScript, answered line by line."""
    lines = [re.sub(r"//.*", "", source) for source in lines_of(text)]
    tainted: set[str] = set()
    imports = r"""(?:import|const|let|var)\s+([^;=]+?)\s*(?:from|=\s*(?:await\s+)?(?:require|import)\()\s*["']([^"']+)"""
    for names, source in re.findall(imports, text):
        if source.startswith((".", "@/", "~", "#")) or source in modules:
            tainted |= set(re.findall(r"[\w$]+", names)) - {"as", "type", "default"}

    def uses(source: str) -> bool:
        code = re.sub(r"""(["']).*?\1""", "", source)
        return bool(tainted & set(re.findall(r"[\w$]+", code))) or bool(
            re.search(r"""require\(["']\.""", source)
        )

    for source in lines[: line - 1]:
        if uses(source):
            bound = re.findall(
                r"(?:const|let|var|function)\s+([^=;(]+)|([\w$]+)\s*=[^=>]|[(,]\s*([\w$]+)\s*[,)]",
                source,
            )
            tainted |= {
                word
                for groups in bound
                for word in re.findall(r"[A-Za-z_$][\w$]*", " ".join(groups))
            }
    tainted -= {"true", "false", "null", "undefined"}
    # The statement may go on over several lines, or sit in a block that the line before opens.
    start = next(
        (i for i in range(line - 1, 0, -1) if lines[i - 1].rstrip().endswith((";", "}", "=> {"))), 0
    )
    end = next(
        (i for i in range(line - 1, len(lines)) if lines[i].rstrip().endswith((";", ")"))), line - 1
    )
    return uses("\n".join(lines[start : end + 1]))
