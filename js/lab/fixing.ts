// What the toolbars' buttons do: they add a cell that opens a session, and find that session again.
import { NotebookActions } from "@jupyterlab/notebook";
import { type CellModel, outputsOf, registry, VIEW } from "../widget/jupyter";
import { cellWith, insertCell } from "../widget/notebook";
import type { Store } from "../widget/store";
import type { NotebookPanel } from "./types";

const IMPORT = "import bonsai_nb";
const FIX = `${IMPORT}\n%bonsai fix`;

/** The cells whose "Fix this cell" has not ended yet. */
export const fixing = new WeakMap<CellModel, Promise<unknown>>();

const sourceOf = (cell?: CellModel) => cell?.sharedModel.getSource() ?? "";

export const isOurs = (cell: CellModel) => /^(\w+ *= *)?%%?bonsai\b/m.test(sourceOf(cell));

export const errorOf = (cell: CellModel) =>
  outputsOf(cell).find((output) => output.output_type === "error");

export function run(panel: NotebookPanel, cell: CellModel): Promise<boolean> {
  panel.content.deselectAll();
  panel.content.activeCellIndex = [...panel.context.model.cells].indexOf(cell);
  return NotebookActions.run(panel.content, panel.sessionContext);
}

/** Runs a cell that opens a session, and brings its tree into view. */
async function open(panel: NotebookPanel, cell: CellModel): Promise<void> {
  await run(panel, cell);
  if (!outputsOf(cell).some(({ data }) => data?.[VIEW])) return;
  // The first tree of a page is drawn some time after its cell has ended.
  const deadline = Date.now() + 60_000;
  const isDrawn = () => [...registry.stores].some((store) => store.head && store.cell === cell);
  do await new Promise((resolve) => setTimeout(resolve, 100));
  while (!isDrawn() && Date.now() < deadline);
  const { activeCell } = panel.content;
  if (activeCell?.model === cell) activeCell.node.scrollIntoView({ block: "nearest" });
}

/** The newest session that is about this cell, or that this cell shows for another. */
export function sessionOf(cell: CellModel): Store | undefined {
  const isIts = (store: Store) => store.owner && (store.owner === cell || store.cell === cell);
  return [...registry.stores].findLast(isIts);
}

/** The cell itself is never run: that would change the kernel's variables. */
export async function fixCell(panel: NotebookPanel, cell: CellModel): Promise<void> {
  if (fixing.has(cell) || isOurs(cell) || !sourceOf(cell).trim()) return;
  const work = errorOf(cell) ? fixError(panel, cell) : openForCheck(panel, cell);
  fixing.set(cell, work);
  await work.finally(() => fixing.delete(cell));
}

/** A second click goes on in the cell that the first one added. */
function below(panel: NotebookPanel, cell: CellModel, start: string): CellModel {
  const cells = [...panel.context.model.cells];
  const next = cells[cells.indexOf(cell) + 1];
  const isIt = sourceOf(next) === start || (start !== IMPORT && sourceOf(next).startsWith(start));
  return isIt ? next : insertCell(panel.context, start, cell);
}

async function fixError(panel: NotebookPanel, cell: CellModel): Promise<void> {
  const magic = "__import__('bonsai_nb.ui.notebook.magic', fromlist='*')";
  const text = `__import__('json').loads(${JSON.stringify(JSON.stringify(sourceOf(cell)))})`;
  const tree = below(panel, cell, FIX);
  // With no cell, and no trace in the kernel's history.
  const request = { code: `${magic}.point_at(${text})`, silent: true };
  await panel.sessionContext.session?.kernel?.requestExecute(request).done;
  await open(panel, tree);
}

/** It gives a wrong answer rather than an error, so a copy is opened for the user to add a check. */
async function openForCheck(panel: NotebookPanel, cell: CellModel): Promise<void> {
  const loading = below(panel, cell, IMPORT);
  const copy = `%%bonsai\n${sourceOf(cell)}`;
  const cells = [...panel.context.model.cells];
  const next = cells[cells.indexOf(loading) + 1];
  await run(panel, loading);
  await open(panel, sourceOf(next) === copy ? next : insertCell(panel.context, copy, loading));
}

export async function fixNotebook(panel: NotebookPanel): Promise<void> {
  await panel.context.save(); // the file is what is read
  const name = panel.context.path.split("/").at(-1) as string;
  const word = /^[\w.][\w.-]*$/.test(name) ? name : `'./${name.replaceAll("'", "'\\''")}'`;
  await open(panel, cellWith(panel.context, `${FIX} ${word}`));
}
