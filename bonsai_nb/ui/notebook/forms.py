"""What the ipywidgets forms share."""

import html
import traceback
from typing import Any

import ipywidgets as widgets

from bonsai_nb.core import controls
from bonsai_nb.core.errors import BonsaiError
from bonsai_nb.core.text import clean

# Beside a widget's own type, so that JupyterLab hands the output to js/lab/view.ts.
VIEW = "application/vnd.bonsai-nb.view+json"
STYLE = """<style>
.bonsai-form { padding: 10px 12px; border: 1px solid var(--jp-border-color2); border-radius: 10px }
.bonsai-form .widget-html-content { line-height: 1.5; min-width: 0 }
.bonsai-form :is(input, textarea, select, button) { border-radius: 6px }
.bonsai-form .mod-primary { background: #24786f !important; color: #fff !important }
.bonsai-form table { width: 100%; margin: 6px 0; border-collapse: collapse }
.bonsai-form :is(th, td) { padding: 4px 8px; border-bottom: 1px solid var(--jp-border-color2);
  text-align: left; vertical-align: top; overflow-wrap: anywhere }
.bonsai-form :is(th, td:nth-child(-n + 2)) { white-space: nowrap }
.bonsai-form [aria-label=Steps] td:nth-child(-n + 2) { width: 1% }
.bonsai-form button[data-node] { padding: 0; border: 0; background: none; font: inherit; font-weight: 600;
  color: var(--jp-content-link-color, #24786f); cursor: pointer; white-space: nowrap }
.bonsai-form pre { white-space: pre-wrap; font-size: 12px }
.bonsai-form .bonsai-form { padding: 0; border: 0 }
</style>"""
WIDE = {"layout": {"width": "auto", "flex": "1"}, "style": {"description_width": "90px"}}


class Form(widgets.VBox):  # type: ignore[misc]
    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """ipywidgets 7, which Colab has, lacks this."""
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        return {
            "text/plain": type(self).__name__,
            "application/vnd.jupyter.widget-view+json": view,
            VIEW: {"model_id": self.model_id},
        }


def as_text(value: object) -> str:
    """JupyterLab typesets what stands between dollar signs, unless each is in an element of its own."""
    escaped = html.escape(clean(str(value)))
    return escaped.replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def as_message(text: str) -> str:
    return as_text(controls.worded(text, "click"))


def as_alert(error: Exception) -> str:
    """A thread's traceback would be lost, so one that was not expected is shown whole."""
    is_expected = isinstance(error, BonsaiError)
    trace = "".join(traceback.format_exception(error))
    text = str(error) if is_expected else f"This is a bug in bonsai_nb.\n{trace}"
    return f"<pre role='alert'>{as_message(text)}</pre>"
