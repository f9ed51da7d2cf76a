// What the toolbars' buttons do: they add a cell that opens a session, and find that session again.
import { NotebookActions } from "@jupyterlab/notebook";
import { type CellModel, outputsOf, registry, VIEW } from "../widget/jupyter";
import { cellById, cellWith, insertCell, isOurs } from "../widget/notebook";
import type { Store } from "../widget/store";
import type { NotebookPanel } from "./types";

/** How the name of a cell's session starts. */
export const CELL = "cell-";
const IMPORT = "import bonsai_nb";
const FIX = `${IMPORT}\n%bonsai fix`;

/** The cells whose "Fix this cell" has not ended yet. */
export const fixing = new WeakMap<CellModel, Promise<unknown>>();

const sourceOf = (cell?: CellModel) => cell?.sharedModel.getSource() ?? "";

export const errorOf = (cell: CellModel) =>
  outputsOf(cell).find((output) => output.output_type === "error");

export async function run(panel: NotebookPanel, { id }: CellModel): Promise<boolean> {
  const index = [...panel.context.model.cells].findIndex((cell) => cell.id === id);
  if (index < 0) return false; // it was deleted while the kernel was busy
  panel.content.deselectAll();
  panel.content.activeCellIndex = index;
  return NotebookActions.run(panel.content, panel.sessionContext);
}

/** Runs a cell that opens a session for its `owner`, and brings the tree into view. */
async function open(panel: NotebookPanel, opener: CellModel, owner?: string): Promise<void> {
  await run(panel, opener);
  const cell = cellById(panel.context, opener.id);
  if (!cell || !outputsOf(cell).some(({ data }) => data?.[VIEW])) return;
  // The first tree of a page is drawn some time after its cell has ended.
  const deadline = Date.now() + 60_000;
  const drawn = () => [...registry.stores].find((store) => store.head && store.cell === cell);
  do await new Promise((resolve) => setTimeout(resolve, 100));
  while (!drawn() && Date.now() < deadline);
  const store = drawn();
  // By its source alone, it might be taken for a twin.
  if (owner && store?.head.name.startsWith(CELL)) store.owner = owner;
  registry.changes.dispatchEvent(new Event("change"));
  const { activeCell } = panel.content;
  if (activeCell?.model === cell) activeCell.node.scrollIntoView({ block: "nearest" });
}

/** The newest session that is about this cell, or that this cell shows for another. */
export function sessionOf(cell: CellModel): Store | undefined {
  // A copy of a notebook has the same ids.
  const isIts = ({ context, owner, cell: shownIn }: Store) =>
    owner && (cellById(context, owner) === cell || shownIn === cell);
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
  // The user may have added a hint. "Fix this notebook" adds a path.
  const [text, mayGoOn] = [sourceOf(next), start === FIX];
  const isIt = mayGoOn ? text.startsWith(start) && !text.includes(".ipynb") : text === start;
  return isIt ? next : insertCell(panel.context, start, cell);
}

async function fixError(panel: NotebookPanel, cell: CellModel): Promise<void> {
  const magic = "__import__('bonsai_nb.ui.notebook.magic', fromlist='*')";
  const tree = below(panel, cell, FIX);
  const values = JSON.stringify([tree.id, sourceOf(cell), cell.executionCount ?? null]);
  const text = `*__import__('json').loads(${JSON.stringify(values)})`;
  // With no cell, and no trace in the kernel's history.
  const request = { code: `${magic}.point_at(${text})`, silent: true };
  await panel.sessionContext.session?.kernel?.requestExecute(request).done;
  await open(panel, tree, cell.id);
}

/** It gives a wrong answer rather than an error, so a copy is opened for the user to add a check. */
async function openForCheck(panel: NotebookPanel, cell: CellModel): Promise<void> {
  const loading = below(panel, cell, IMPORT);
  const copy = `%%bonsai\n${sourceOf(cell)}`;
  const cells = [...panel.context.model.cells];
  const next = cells[cells.indexOf(loading) + 1];
  const tree = sourceOf(next) === copy ? next : insertCell(panel.context, copy, loading);
  await run(panel, loading);
  await open(panel, tree, cell.id);
}

export async function fixNotebook(panel: NotebookPanel): Promise<void> {
  await panel.context.save(); // the file is what is read
  const name = panel.context.path.split("/").at(-1) as string;
  const word = /^[\w.][\w.-]*$/.test(name) ? name : `'./${name.replaceAll("'", "'\\''")}'`;
  await open(panel, cellWith(panel.context, `${FIX} ${word}`));
}
