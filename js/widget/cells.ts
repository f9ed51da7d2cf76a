// Putting a node into the notebook's cells, and taking that back.
import { type CellModel, registry } from "./jupyter";
import { bodyOf, cellById, findCell, insertCell, replaceCell } from "./notebook";
import type { Store } from "./store";
import type { CellAddress, Replacement } from "./types";

const EDITED = "has been edited or deleted since";

/** The selected node once the work in hand has ended, or in place of the root, the top one. */
export async function chosenFix(store: Store): Promise<number | undefined> {
  await store.settled();
  const isFix = store.node?.parent !== null && store.node?.verdict !== "INVALID";
  const node = isFix ? store.selected : store.head.top;
  if (node === null) store.tell({ text: "There is no fix yet, so nothing was changed." });
  else store.select(node);
  return node ?? undefined;
}

/** Puts a node into every cell and module that it changes: all of them, or none. */
export async function replaceCells(store: Store, node: number, andRun = false): Promise<void> {
  const plan = (await store.act<Replacement>("cells", { node }))?.value;
  const { context } = store;
  if (!plan || !context) return;
  // A fix that is in the cells makes way, but only once this one is known to fit.
  const original = (cell: CellModel) => {
    const edit = store.replaced?.edits.find(({ id }) => id === cell.id);
    return edit?.now.trim() === bodyOf(cell) ? edit.was.trim() : bodyOf(cell);
  };
  const find = (address: CellAddress) => {
    if (!store.owner || address.number !== store.head.cell?.number)
      return findCell(context, address, original);
    const own = cellById(context, store.owner);
    return own && original(own) === address.was.trim() ? own : undefined;
  };
  const due = plan.due.map(find);
  const edits = [];
  for (const { now, ...address } of plan.cells) {
    const cell = find(address);
    if (!cell) {
      const text = `Cell ${address.number} ${EDITED} it ran, so nothing was replaced.`;
      return store.tell({ text, isError: true });
    }
    edits.push({ id: cell.id, was: address.was, now });
  }
  if (store.replaced && !(await putBack(store))) return;
  const hasModules = plan.modules.length > 0;
  if (hasModules && !(await store.act("modules", { node }))) return;
  for (const { id, was, now } of edits) swap(store, id, was, now);
  store.replaced = { node, edits, hasModules };
  const runs = andRun && due.every(Boolean);
  const action = { label: "Put back", run: () => void putBack(store) };
  store.tell({ text: runs ? plan.done : `${plan.done} ${plan.next}`, action });
  for (const cell of runs ? due : []) {
    if (!(await registry.runCell?.(context, cell as CellModel))) break;
  }
}

/** Whether the cell then holds `next`. What was typed into it is the user's, and stays. */
function swap(store: Store, id: string, expected: string, next: string): boolean {
  const cell = cellById(store.context, id);
  if (cell && bodyOf(cell) === expected.trim()) replaceCell(cell, next);
  return cell !== undefined && bodyOf(cell) === next.trim();
}

export async function putBack(store: Store): Promise<boolean> {
  if (!store.replaced) return true;
  const { node, edits, hasModules } = store.replaced;
  if (hasModules && !(await store.act("modules", { node, back: true }))) return false;
  const kept = edits.filter(({ id, was, now }) => !swap(store, id, now, was));
  store.replaced = undefined;
  const except = kept.length ? ", except where you have edited it" : "";
  store.tell({ text: `Put the old code back${except}.` });
  return true;
}

/** For pasted code, which has no cell of its own. The cell held `was` at the click. */
export async function overwriteCell(store: Store, node: number, id: string, was: string) {
  const code = await store.act<string>("cell", { node });
  if (!code) return;
  if (swap(store, id, was, code.value))
    store.tell({ text: `Put node ${node} into the cell. Undo in that cell brings its code back.` });
  else store.tell({ text: `The cell ${EDITED} the click, so it was not replaced.`, isError: true });
}

export async function insertAsCell(store: Store, node: number, after?: CellModel): Promise<void> {
  const code = await store.act<string>("cell", { node });
  if (!code || !store.context) return;
  insertCell(store.context, code.value, after);
  store.tell({ text: `Inserted node ${node} as a new cell.` });
}
