// Putting a node into the notebook's cells, and taking that back.
import { type CellModel, registry } from "./jupyter";
import { bodyOf, findCell, insertCell, replaceCell } from "./notebook";
import type { Store } from "./store";
import type { Replacement } from "./types";

/** The selected node once the work in hand has ended, or in place of the root, the top one. */
export async function chosenFix(store: Store): Promise<number | undefined> {
  await store.settled();
  const node = store.node?.parent === null ? store.head.top : store.selected;
  if (node === null) store.tell({ text: "There is no fix yet, so nothing was changed." });
  else store.select(node);
  return node ?? undefined;
}

/** Puts a node into every cell and module that it changes: all of them, or none. */
export async function replaceCells(store: Store, node: number, andRun = false): Promise<void> {
  const plan = (await store.act<Replacement>("cells", { node }))?.value;
  const { context } = store;
  if (!plan || !context) return;
  if (store.replaced && !(await putBack(store))) return;
  const find = (address: Replacement["due"][number]) => {
    const isOwn = store.owner && address.count === store.head.cell?.count;
    const isThere = isOwn && [...context.model.cells].includes(store.owner as CellModel);
    if (!isThere) return findCell(context, address);
    return bodyOf(store.owner as CellModel) === address.was.trim() ? store.owner : undefined;
  };
  const due = plan.due.map(find);
  const edits = [];
  for (const change of plan.cells) {
    const cell = find(change);
    if (!cell) {
      const which = `Cell ${change.count ?? change.place}`;
      const text = `${which} has been edited or deleted since it ran, so nothing was replaced.`;
      return store.tell({ text, isError: true });
    }
    edits.push({ cell, was: change.was, now: change.now });
  }
  const hasModules = plan.modules.length > 0;
  if (hasModules && !(await store.act("modules", { node }))) return;
  for (const { cell, now } of edits) replaceCell(cell, now);
  store.replaced = { edits, hasModules };
  const runs = andRun && due.every(Boolean);
  const action = { label: "Put back", run: () => void putBack(store) };
  store.tell({ text: runs ? plan.done : `${plan.done} ${plan.next}`, action });
  for (const cell of runs ? due : []) {
    if (!(await registry.runCell?.(context, cell as CellModel))) break;
  }
}

export async function putBack(store: Store): Promise<boolean> {
  const { edits, hasModules } = store.replaced ?? { edits: [], hasModules: false };
  if (hasModules && !(await store.act("modules", { node: null }))) return false;
  // What was typed into a cell since is the user's, and stays.
  const untouched = edits.filter(({ cell, now }) => bodyOf(cell) === now.trim());
  for (const { cell, was } of untouched) replaceCell(cell, was);
  store.replaced = undefined;
  const kept = edits.some(({ cell, was }) => bodyOf(cell) !== was.trim());
  store.tell({ text: `Put the old code back${kept ? ", except where you have edited it" : ""}.` });
  return true;
}

/** For pasted code, which has no cell of its own. */
export async function overwriteCell(store: Store, node: number, cell: CellModel): Promise<void> {
  const code = await store.act<string>("cell", { node });
  if (!code) return;
  replaceCell(cell, code.value);
  store.tell({ text: `Put node ${node} into the cell. Undo in that cell brings its code back.` });
}

export async function insertAsCell(store: Store, node: number, after?: CellModel): Promise<void> {
  const code = await store.act<string>("cell", { node });
  if (!code || !store.context) return;
  insertCell(store.context, code.value, after);
  store.tell({ text: `Inserted node ${node} as a new cell.` });
}
