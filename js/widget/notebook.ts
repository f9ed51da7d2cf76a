// Writing to the notebook: the record in its metadata, the still picture, and cells.
import { type CellModel, type Context, METADATA_KEY, outputsOf } from "./jupyter";
import type { CellAddress } from "./types";

interface Saved {
  version: number;
  sessions: Record<string, { id: string }[]>;
}

/** Only ever adds events. Returns false, having changed nothing, if the record is not one we know. */
export function record(context: Context, name: string, version: number, events: { id: string }[]) {
  const saved = (context.model.getMetadata(METADATA_KEY) ?? { version, sessions: {} }) as Saved;
  // The events of an older version are those of ours too.
  const isKnown = Number.isInteger(saved.version) && saved.version >= 1 && saved.version <= version;
  if (!isKnown || !saved.sessions || typeof saved.sessions !== "object") return false;
  const known = Object.hasOwn(saved.sessions, name) ? saved.sessions[name] : [];
  if (!Array.isArray(known)) return false;
  const ids = new Set(known.map((event) => event?.id));
  const fresh = events.filter((event) => !ids.has(event.id));
  if (fresh.length) {
    const sessions = { ...saved.sessions, [name]: [...known, ...fresh] };
    context.model.setMetadata(METADATA_KEY, { ...saved, version, sessions });
  }
  return true;
}

export function repaint(context: Context, picture: Record<string, string>): void {
  for (const cell of context.model.cells) {
    outputsOf(cell).forEach((output, index) => {
      const isOurs = output.data?.["text/plain"] === picture["text/plain"];
      if (isOurs && output.data?.["text/html"] !== picture["text/html"]) {
        cell.outputs?.set(index, { ...output, data: { ...output.data, ...picture } });
      }
    });
  }
}

/** Inserts a code cell below `after`, or at the end. */
export function insertCell(context: Context, source: string, after?: CellModel): CellModel {
  const cells = [...context.model.cells];
  const index = after && cells.includes(after) ? cells.indexOf(after) + 1 : cells.length;
  context.model.sharedModel.insertCell(index, {
    cell_type: "code",
    source,
    metadata: { trusted: true },
  });
  return [...context.model.cells][index];
}

/** The cell that holds this source already, or else a new one. */
export function cellWith(context: Context, source: string, after?: CellModel): CellModel {
  const twin = [...context.model.cells].find((cell) => cell.sharedModel.getSource() === source);
  return twin ?? insertCell(context, source, after);
}

/** One step in the cell's own undo history. A `%%bonsai` line stays. */
export function replaceCell(cell: CellModel, source: string): void {
  const magic = cell.sharedModel.getSource().match(/^%%bonsai.*\n/)?.[0] ?? "";
  cell.sharedModel.undoManager?.stopCapturing();
  cell.sharedModel.setSource(magic + source);
  cell.sharedModel.undoManager?.stopCapturing();
}

/** The code cell that still holds this source; of several, the one with its number. */
export function findCell(context: Context, { was, place, count }: CellAddress) {
  const code = [...context.model.cells].filter((cell) => cell.type === "code");
  const alike = code.filter((cell) => bodyOf(cell) === was.trim());
  // A `%%bonsai` cell is only a copy, where the original is there too.
  const originals = alike.filter((cell) => !cell.sharedModel.getSource().startsWith("%%bonsai"));
  const same = originals.length ? originals : alike;
  const isIt = (cell: CellModel) =>
    place === null ? cell.executionCount === count : code.indexOf(cell) + 1 === place;
  return same.find(isIt) ?? (same.length === 1 || place === null ? same.at(-1) : undefined);
}

export function bodyOf(cell: CellModel): string {
  return cell.sharedModel
    .getSource()
    .replace(/^%%bonsai.*\n/, "")
    .trim();
}
