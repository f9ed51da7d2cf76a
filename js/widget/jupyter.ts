// The few parts of JupyterLab that we touch, and the registry that the sidebar reads.
import type { Store } from "./store";

export interface Signal<T = unknown> {
  connect(slot: (sender: unknown, value: T) => void): void;
  disconnect(slot: (sender: unknown, value: T) => void): void;
}

export interface Output {
  output_type: string;
  ename?: string;
  data?: Record<string, unknown>;
}

export interface CellModel {
  id: string;
  type: string;
  executionCount?: number | null;
  sharedModel: {
    getSource(): string;
    setSource(text: string): void;
    undoManager?: { stopCapturing(): void } | null;
  };
  outputs?: {
    length: number;
    changed: Signal;
    get(index: number): { toJSON(): Output };
    set(index: number, output: Output): void;
  };
}

export interface Context {
  path?: string;
  model: {
    cells: Iterable<CellModel> & { changed: Signal };
    sharedModel: { insertCell(index: number, cell: object): unknown };
    getMetadata(key: string): unknown;
    setMetadata(key: string, value: unknown): void;
  };
  sessionContext: { statusChanged: Signal<string>; kernelChanged: Signal };
  save(): Promise<void>;
}

export interface Registry {
  stores: Set<Store>;
  changes: EventTarget;
  /** Set by the widget's library, once a kernel has sent it. */
  mount?: (element: HTMLElement, store: Store, signal: AbortSignal) => void;
  /** Set by the JupyterLab extension, since only an extension can run a cell. False if it raised. */
  runCell?: (context: Context, cell: CellModel) => Promise<boolean>;
}

// The widget and the extension are separate bundles, so they meet on the global object.
const key = Symbol.for("bonsai_nb");
const shared = globalThis as { [key]?: Registry };
shared[key] ??= { stores: new Set(), changes: new EventTarget() };
export const registry: Registry = shared[key];

export const METADATA_KEY = "bonsai_nb";
export const WIDGET_VIEW = "application/vnd.jupyter.widget-view+json";

export const VIEW = "application/vnd.bonsai-nb.view+json";

export function outputsOf(cell: CellModel): Output[] {
  const list = cell.outputs;
  return list ? Array.from({ length: list.length }, (_, i) => list.get(i).toJSON()) : [];
}
