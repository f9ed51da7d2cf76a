import type { Panel, Widget } from "@lumino/widgets";
import type { CellModel, Context, Signal } from "../widget/jupyter";

export interface CellWidget {
  model: CellModel;
  node: HTMLElement;
}

export interface MimeModel {
  data: Record<string, unknown>;
}

export interface Kernel {
  requestExecute(request: object): { done: Promise<unknown> };
  requestCommInfo(request: object): Promise<{ content: { comms?: Record<string, unknown> } }>;
}

export interface NotebookPanel {
  context: Context & { ready: Promise<void>; path: string };
  sessionContext: { ready: Promise<void>; session: { kernel: Kernel | null } | null };
  content: {
    activeCell: CellWidget | null;
    activeCellIndex: number;
    widgets: readonly CellWidget[];
    deselectAll(): void;
    rendermime: {
      addFactory(factory: object, rank: number): void;
      createRenderer(type: string): Panel & { renderModel(model: MimeModel): Promise<void> };
    };
  };
}

export interface Tracker {
  currentWidget: NotebookPanel | null;
  currentChanged: Signal;
  activeCellChanged: Signal;
  widgetAdded: Signal<NotebookPanel>;
  forEach(visit: (panel: NotebookPanel) => void): void;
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

export interface Settings {
  load(id: string): Promise<{ composite: { offer: boolean }; changed: Signal }>;
}

export interface Restorer {
  add(widget: Widget, name: string): void;
}

export interface Palette {
  addItem(item: { command: string; category: string }): void;
}
