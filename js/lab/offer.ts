// A button under each cell that has raised, so that a newcomer need not look for one.
import { button, h } from "../widget/dom";
import { isOurs } from "../widget/notebook";
import { errorOf, fixCell } from "./fixing";
import { TREE } from "./icons";
import type { CellWidget, NotebookPanel } from "./types";

export function offerFixes(panel: NotebookPanel): void {
  const watched = new WeakSet<CellWidget>();
  const watchAll = () => {
    for (const cell of panel.content.widgets.filter((cell) => !watched.has(cell))) {
      watched.add(cell);
      if (cell.model.outputs) watch(panel, cell);
    }
  };
  // The notebook makes a cell's widget on the same signal, and listens first.
  panel.context.model.cells.changed.connect(watchAll);
  void panel.context.ready.then(watchAll);
}

function watch(panel: NotebookPanel, { model, node }: CellWidget): void {
  let offer: HTMLElement | undefined;
  const update = () => {
    const error = errorOf(model);
    const kernel = panel.context.model.getMetadata("language_info") as { name?: string };
    const isPython = (kernel?.name || "python") === "python";
    offer?.remove();
    if (!error || error.ename === "KeyboardInterrupt" || !isPython || isOurs(model)) return;
    offer ??= h(
      "div",
      "bonsai-offer",
      button([TREE.element({ tag: "span" }), "Fix this cell"], () => fixCell(panel, model), {
        title: "Try fixes on a copy of the variables. Nothing changes until you keep one.",
      }),
    );
    node.append(offer);
  };
  model.outputs?.changed.connect(update);
  update();
}
