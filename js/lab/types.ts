import type { Widget } from "@lumino/widgets";
import type { CellModel, Context, Signal } from "../widget/jupyter";

export interface NotebookPanel {
  context: Context & { ready: Promise<void>; path: string };
  sessionContext: {
    session: {
      kernel: { requestExecute(request: object): { done: Promise<unknown> } } | null;
    } | null;
  };
  content: {
    activeCell: { model: CellModel } | null;
    activeCellIndex: number;
    deselectAll(): void;
  };
}

export interface Tracker {
  currentWidget: NotebookPanel | null;
  currentChanged: Signal;
  activeCellChanged: Signal;
  find(test: (panel: NotebookPanel) => boolean): NotebookPanel | undefined;
}

export interface App {
  shell: {
    add(widget: Widget, area: string, options: object): void;
    activateById(id: string): void;
  };
  commands: {
    addCommand(id: string, options: object): void;
    notifyCommandChanged(id: string): void;
  };
}

export interface Restorer {
  add(widget: Widget, name: string): void;
}

export interface Palette {
  addItem(item: { command: string; category: string }): void;
}
