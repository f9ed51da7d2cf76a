"""BonsAIDE's export format, `bonsai.v1`, in both directions."""

from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from bonsai_nb.core import limits
from bonsai_nb.core.activities import EDIT, EXCEPTIONS, FIX, REFACTOR, REPRODUCE, ROOT, TESTS
from bonsai_nb.core.branch import Branch, Candidate
from bonsai_nb.core.check import Check
from bonsai_nb.core.errors import RecordError, first_problem
from bonsai_nb.core.events import AnyEvent, Opened, Planted, Provenance
from bonsai_nb.core.snapshot import File, Snapshot
from bonsai_nb.core.text import clean
from bonsai_nb.core.tree import Tree
from bonsai_nb.languages.table import language_of
from bonsai_nb.session import views
from bonsai_nb.session.state import State

SCHEMA = "bonsai.v1"
_OURS = {"gen_tests": TESTS, "refactor": REFACTOR, "exceptions": EXCEPTIONS}
# These hold a log or an excerpt, and no version of their parent's code.
_ABOUT_A_REPOSITORY = (
    *("repo_clone", "repo_code_snippet", "repo_issue_analysis", "repo_agentic_analysis"),
)
_THEIRS = {ROOT: "initial", REPRODUCE: "gen_tests"} | {ours: name for name, ours in _OURS.items()}


class _Tokens(BaseModel):
    prompt: int | None = 0
    completion: int | None = 0


class _Node(BaseModel):
    id: int = Field(strict=True)
    parent: int | None = Field(alias="parentId", strict=True)
    code: str = Field(max_length=limits.FILE_BYTES)
    activity: str
    prompt: str | None = ""
    reasoning: str | None = ""
    milliseconds: float | None = Field(0, alias="durationMs", allow_inf_nan=False)
    tokens: _Tokens | None = None
    lizard: Any = None


def to_export(state: State) -> dict[str, Any]:
    nodes = state.visible
    parents = {node.parent for node in nodes}
    rows: list[dict[str, Any]] = []
    for node in nodes:
        made = node.provenance
        fix = "fix_with_context" if made.hint or node.activity is EDIT else "fix_without_context"
        rows.append(
            {
                "id": node.id,
                "parentId": node.parent and node.parent.id,
                "label": f"#{node.id} {state.judge.verdict(node).name}",
                "activity": _THEIRS.get(node.activity, fix),
                "code": _code(state, node),
                "prompt": made.prompt,
                "reasoning": made.reasoning,
                "isLeaf": node not in parents,
                "children": [],
                "durationMs": made.milliseconds,
                "tokens": {
                    "prompt": made.prompt_tokens,
                    "completion": made.tokens,
                    "total": made.prompt_tokens + made.tokens,
                },
            }
        )
    return {
        "schema": SCHEMA,
        "exportedAt": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "activeBranchId": "main",
        "branches": [{"id": "main", "name": state.name, "nodes": rows}],
    }


def _code(state: State, node: Branch) -> str:
    """BonsAIDE has one text for a node."""
    hide = state.tree.placeholders.hide_file
    files = (
        hide(path, File(text.encode(errors="replace")))
        for path, text in views.files(state, node).items()
    )
    return "\n".join(file.data.decode() for file in files)


def read_trees(export: dict[str, Any], where: object) -> dict[str, list[_Node]]:
    """Each of its "branches" is a whole tree. The active one comes last. Parents come first."""
    trees = export.get("branches")
    if export.get("schema", SCHEMA) != SCHEMA:
        raise RecordError(f"{where} has the schema {export['schema']!r}, not {SCHEMA}.")
    if not isinstance(trees, list) or not all(
        isinstance(tree, dict) and isinstance(tree.get("nodes"), list) for tree in trees
    ):
        raise RecordError(f"{where} is neither a notebook nor an export with branches and nodes.")
    trees = sorted(trees, key=lambda tree: tree.get("id") == export.get("activeBranchId"))
    return {str(t.get("id", "main")): _ordered(t["nodes"], where) for t in trees if t["nodes"]}


def _ordered(rows: list[Any], where: object) -> list[_Node]:
    if len(rows) > limits.NODES:
        raise RecordError(f"{where} has more than {limits.NODES:,} nodes.")
    nodes: dict[int, _Node] = {}
    for place, row in enumerate(rows, 1):
        try:
            node = _Node.model_validate(row)
        except ValidationError as error:
            name = row.get("id", f"number {place}") if isinstance(row, dict) else f"number {place}"
            raise RecordError(
                f"Node {name} in {where} is invalid: {first_problem(error)}."
            ) from None
        if node.id in nodes:
            raise RecordError(f"{where} has a duplicate id: two nodes are node {node.id}.")
        nodes[node.id] = node

    depths: dict[int | None, int] = {None: -1}
    for node in nodes.values():
        chain = {node.id: node}
        while node.parent is not None and node.parent not in depths:
            if node.parent not in nodes:
                raise RecordError(f"Node {node.id} in {where} is an orphan: no node {node.parent}.")
            if node.parent in chain:
                raise RecordError(f"Node {node.id} in {where} is part of a cycle.")
            node = nodes[node.parent]
            chain[node.id] = node
        for link in reversed(chain.values()):
            depths[link.id] = depths[link.parent] + 1
            if depths[link.id] > limits.DEPTH:
                raise RecordError(
                    f"Node {link.id} in {where} is more than {limits.DEPTH} levels deep."
                )
    return [nodes[id] for id in depths if id is not None]


def to_events(nodes: list[_Node]) -> list[AnyEvent]:
    """The same file always gives the same events, so loading it again duplicates nothing."""
    analysed = (n.lizard.get("filename") for n in nodes if isinstance(n.lizard, dict))
    known = next((str(name) for name in analysed if language_of(str(name))), "snippet.py")
    main = "snippet" + PurePosixPath(known).suffix
    tree = Tree(clock=lambda: 0)
    grown: dict[int, Branch] = {}
    for node in nodes:
        files = {main: File(clean(node.code).encode())}
        if node.parent is None:
            root = Snapshot(files)
            planted = Planted(number=node.id, digest=root.digest, source="code", main=main)
            grown[node.id] = tree.plant(planted, root)
            continue
        tokens = node.tokens or _Tokens()
        activity = _OURS.get(node.activity, FIX)
        if node.activity in _ABOUT_A_REPOSITORY:
            activity, files = EDIT, {"notes.txt": files[main]}
        provenance = Provenance(
            activity.name,
            model="BonsAIDE",
            prompt=clean(node.prompt or ""),
            reasoning=clean(node.reasoning or ""),
            prompt_tokens=tokens.prompt or 0,
            tokens=tokens.completion or 0,
            milliseconds=int(node.milliseconds or 0),
        )
        grown[node.id] = tree.grow(grown[node.parent], Candidate(files, provenance), number=node.id)
    tree.add(Opened(roots=[b.uid for b in grown.values() if not b.parent], check=Check()))
    return tree.events
