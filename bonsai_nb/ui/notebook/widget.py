"""Keeps the browser's copy of a session current, and the notebook's copy of its record.

Intents arrive as messages, not trait changes, which a busy kernel can jam. Each runs in a thread,
so no click waits for another. Updates are numbered deltas, sent a few times a second at most.
"""

import threading
import time
import traceback
import uuid
from collections.abc import Callable
from functools import cache
from typing import Any

import anywidget
import traitlets
from IPython.display import display

from bonsai_nb.core import controls
from bonsai_nb.core.errors import BonsaiError, Cancelled, ConsentError, Outdated
from bonsai_nb.core.events import VERSION, Acted, Called
from bonsai_nb.core.placeholders import with_texts
from bonsai_nb.session.handles import Session, state_of
from bonsai_nb.session.kernel import cell_id, kernel_shell
from bonsai_nb.session.picture import picture_output, record_output
from bonsai_nb.session.state import Caller, State
from bonsai_nb.ui.notebook import agent_data, tree_data
from bonsai_nb.ui.notebook.forms import VIEW
from bonsai_nb.ui.notebook.intents import STATIC, Intents
from bonsai_nb.ui.notebook.tree_data import Data

_PAUSE = 0.06  # Jupyter's server drops messages beyond a thousand a second
_DETAILS_PUSHED = 12  # a busy kernel cannot be asked, so the newest nodes bring theirs along
_EARLY_NODES = 500
_OF_A_TREE = ("check", "checkKind", "best", "top", "applied", "bisection", "hasReports")
_ONLY_TO_READ = {"canRun": False, "canApply": False, "canReplace": False, "questions": []}
_ANSWERED = {"ok": True, "text": "It answered."}


class _Library(anywidget.AnyWidget):
    """Never shown. It carries the front end once, however many sessions a notebook has."""

    _esm = (STATIC / "app.js").read_text("utf-8")
    _css = (STATIC / "app.css").read_text("utf-8")


_library = cache(_Library)
_by_cell: dict[tuple[str, str], "TreeWidget"] = {}


class TreeWidget(anywidget.AnyWidget):
    _esm = (STATIC / "loader.js").read_text("utf-8")
    library = anywidget.WidgetTrait().tag(sync=True)
    # Until the browser says hello, messages might reach nobody, so the state is kept here.
    early: Any = traitlets.Dict().tag(sync=True)
    widget_id = traitlets.Unicode().tag(sync=True)

    def __init__(self, state: State, has_cell: bool):
        id = uuid.uuid4().hex
        super().__init__(library=_library(), model_id=id, widget_id=id)
        self._state = state
        self.session = Session(Caller.of(state, clicked=True))
        self.intents = Intents(self.session)
        self.on_tree_change: list[Callable[[], None]] = []  # for a form around this widget
        self._lock = threading.RLock()
        self._timer: threading.Timer | None = None
        self._greeted = self._browser_records = False
        self._number = self._events_sent = self._events_output = 0
        self._seen: object = None
        self._nodes: dict[int, Data] = {}
        self._overview: Data = {}
        self._head: Data = {}
        self._notice: Data | None = None
        self._noticed: object = None  # the check and the actions under which that was true
        self._picture: Data = {}
        self._panel = {"is_open": False, "asks": False}

        state.on_notice = self._show_notice
        self._output = None
        if has_cell:
            self._output = display(record_output(state), raw=True, display_id=True)  # type: ignore[no-untyped-call]
            if cell_id() and (replaced := _by_cell.get((cell_id(), state.name))):
                replaced.close()
            _by_cell[cell_id(), state.name] = self
        state.tree.listeners.append(self._schedule)
        kernel_shell().events.register("post_run_cell", self._after_cell)
        self.on_msg(self._receive)
        self._flush()

    def __repr__(self) -> str:
        return repr(self.session)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        return data | {VIEW: {"model_id": self.model_id, "is_tree": True}}, metadata

    def close(self) -> None:
        if self.comm and hasattr(self, "_output"):
            self._state.tree.listeners.remove(self._schedule)
            kernel_shell() and kernel_shell().events.unregister("post_run_cell", self._after_cell)
        super().close()

    def show_agent(self, asks: bool) -> None:
        self._panel = {"is_open": True, "asks": asks}
        self._schedule()

    def show_models(self) -> None:
        self.intents.wants_models = True
        self._schedule()

    def _show_notice(self, text: str) -> None:
        state = self._state
        with self._lock:
            self._notice = {
                "id": time.time(),
                "text": controls.worded(text, "click"),
                "canUndo": isinstance(next(reversed(state.tree.events), None), Acted),
            }
            self._noticed = state.judge, state.tree.action_count
        self._schedule()

    # From the browser

    def _receive(self, _: object, message: Data, buffers: object) -> None:
        if message["intent"] == "hello":
            self._greeted = True
            self._browser_records = message["records"]
            self._flush(whole=True)
        else:
            threading.Thread(target=self._answer, args=(message,), daemon=True).start()

    def _answer(self, message: Data) -> None:
        answer: Data = {"type": "answer", "id": message["id"]}
        try:
            name = message["intent"]
            answer["value"] = getattr(self.intents, name.lstrip("_"))(**message["arguments"])
        except ConsentError as error:
            self.intents.question = error
            answer |= {"error": error.question, "consent": error.kind}
        except (BonsaiError, OSError) as error:
            answer["error"] = controls.worded(str(error), "click")
            answer["cancelled"] = isinstance(error, Cancelled)
            answer["outdated"] = isinstance(error, Outdated)
        except Exception:  # a thread's traceback would be lost
            answer["error"] = f"This is a bug in bonsai_nb.\n{traceback.format_exc()}"
        self._flush()
        self.send(answer)

    # To the browser

    def _schedule(self) -> None:
        if self._timer is None:
            self._timer = timer = threading.Timer(_PAUSE, self._flush)
            timer.daemon = True
            timer.start()

    def _after_cell(self, _: object) -> None:
        self._flush()
        self._update_output()

    def _flush(self, whole: bool = False) -> None:
        with self._lock:
            self._timer = None
            state = self._state
            events = state.tree.events
            update: Data = {"nodes": [], "removed": []}
            count = len(events)
            seen = (count, state.judge, state.judge.as_recorded, self.intents.shown)
            if whole or self._seen != seen:
                self._seen = seen
                update = self._tree_update(whole or not self._greeted)
            head = self._overview | tree_data.activity(state)
            for event in events[self._events_sent : count] if self._number else ():
                if isinstance(event, Called):
                    self.intents.connections[state.tree.runs[event.run].tasked.model] = _ANSWERED
            head["connection"] = self.intents.connections.get(head["model"])
            is_true = self._noticed == (state.judge, state.tree.action_count)
            head["notice"] = self._notice if is_true else None
            head["wantsModels"] = self.intents.wants_models
            head["agent"] = agent_data.overview(self.session, **self._panel)
            if not (
                whole or head != self._head or count != self._events_sent or any(update.values())
            ):
                return

            self._head = head
            self._number += 1
            update |= {"type": "update", "number": self._number, "head": head}
            if not self._greeted:
                # A widget's state may be saved with the notebook.
                redact = state.tree.placeholders.redact
                update["head"] = head = with_texts(head, redact)
                # The browser asks for these, since it must not edit code with a mask in it.
                pushed = update.get("details", ())
                update["details"] = [each for each in pushed if with_texts(each, redact) == each]
                self.early = self.early | update if update["nodes"] else self.early | {"head": head}
            else:
                if self._browser_records:
                    new = events[0 if whole else self._events_sent : count]
                    update |= {"version": VERSION, "events": [event.to_json() for event in new]}
                self.send(update | {"whole": whole})
                self.early = {}
            self._events_sent = count
        for listener in self.on_tree_change if update["nodes"] or update["removed"] else ():
            listener()
        if self._greeted and not state.jobs:
            self._update_output()

    def _tree_update(self, whole: bool) -> Data:
        session = self.intents.shown
        nodes = session.nodes if self._greeted else session.nodes[:_EARLY_NODES]
        now = tree_data.summaries(state_of(session), nodes)
        changed = [row for id, row in now.items() if whole or self._nodes.get(id) != row]
        for made in (
            node.provenance for node in nodes if self._nodes and node.id not in self._nodes
        ):
            if (
                made.reply and session is self.session
            ):  # whether a cell, a form or a click asked for it
                self.intents.connections[made.model] = _ANSWERED
        removed = list(self._nodes.keys() - now.keys())
        self._nodes = now
        self._overview = tree_data.overview(self._state)
        self._overview["isEarlier"] = session is not self.session
        if session is not self.session:
            past = tree_data.overview(state_of(session))
            self._overview |= {key: past[key] for key in _OF_A_TREE} | _ONLY_TO_READ
        pushed = {row["id"] for row in [*changed[:1], *changed[-_DETAILS_PUSHED:]]}
        details = [
            tree_data.details(session[id]) for id in pushed if not whole or not self._greeted
        ]
        return {"nodes": changed, "removed": removed, "details": details}

    def _update_output(self) -> None:
        """The output is the record where nothing can write metadata, and always the picture."""
        with self._lock:
            count = len(self._state.tree.events)
            if not self._output or count == self._events_output:
                return
            self._events_output = count
            if not self._browser_records:
                self._output.update(record_output(self._state), raw=True)
            # After a page reload only the browser can still find the output.
            elif (picture := picture_output(self._state)) != self._picture:
                self._picture = picture
                self.send({"type": "picture", "data": picture})
