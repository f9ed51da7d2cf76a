// Shows our outputs in place of ipywidgets' own renderer.
//
// That one waits for ever when there is no kernel. After a reload it looks for its model for two
// seconds, and anywidget gives the model two more to start; on a busy machine both give up for
// good, although the model then arrives.
import { Panel } from "@lumino/widgets";
import { h } from "../widget/dom";
import { registry, VIEW, WIDGET_VIEW } from "../widget/jupyter";
import type { MimeModel, NotebookPanel } from "./types";

const IDLE = "Run this cell to go on with it.";

interface Shown {
  model_id: string;
  is_tree?: boolean;
}

export function addViews(notebook: NotebookPanel): void {
  const factory = { safe: false, mimeTypes: [VIEW], createRenderer: () => new View(notebook) };
  notebook.content.rendermime.addFactory(factory, -20); // ipywidgets' has the rank -10
}

class View extends Panel {
  private readonly end = new AbortController();
  private readonly note = h("p", "bonsai-note");

  constructor(private readonly notebook: NotebookPanel) {
    super();
  }

  async renderModel(output: MimeModel): Promise<void> {
    const { model_id, is_tree } = output.data[VIEW] as Shown;
    this.node.append(this.note);
    if (!is_tree) void this.showForm(output, model_id);
    else if (!this.showTree(model_id)) void this.isLive(model_id);
  }

  override dispose(): void {
    this.end.abort();
    super.dispose();
  }

  /** Whether the kernel has this widget. The note says so too. */
  private async isLive(id: string): Promise<boolean> {
    const { sessionContext } = this.notebook;
    this.note.textContent = IDLE;
    await sessionContext.ready;
    const kernel = sessionContext.session?.kernel;
    if (!kernel) return false;
    this.note.textContent = "Waiting for the kernel…";
    const reply = await kernel.requestCommInfo({ target_name: "jupyter.widget" }).catch(() => null);
    const isLive = id in (reply?.content.comms ?? {});
    this.note.textContent = isLive ? "Loading…" : IDLE;
    return isLive;
  }

  /** Now, or else as soon as its state and the widget's library have arrived. */
  private showTree(id: string): boolean {
    const store = [...registry.stores].find((store) => store.widgetId === id);
    if (store && registry.mount) {
      registry.mount(this.node, store, this.end.signal);
      return true;
    }
    const again = () => this.showTree(id);
    registry.changes.addEventListener("change", again, { once: true, signal: this.end.signal });
    return false;
  }

  /** The kernel has the model, so if ipywidgets does not find it, it has not arrived yet. */
  private async showForm(output: MimeModel, id: string): Promise<void> {
    while ((await this.isLive(id)) && !this.isDisposed) {
      const theirs = this.notebook.content.rendermime.createRenderer(WIDGET_VIEW);
      await theirs.renderModel(output);
      if (theirs.widgets.length > 0 && !this.isDisposed) {
        this.note.remove();
        this.addWidget(theirs);
        return;
      }
      theirs.dispose();
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}
