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

/** A cell that is moved gets a new model, and keeps its id. */
export function cellById(context: Context | undefined, id?: string): CellModel | undefined {
  return [...(context?.model.cells ?? [])].find((cell) => cell.id === id);
}

/** The code cell that still holds this source. A twin never stands in for one that was edited. */
export function findCell(context: Context, { was, number, twins }: CellAddress, read = bodyOf) {
  const code = [...context.model.cells].filter((cell) => cell.type === "code");
  const alike = code.filter((cell) => read(cell) === was.trim());
  // A `%%bonsai` cell is only a copy, where the original is there too.
  const originals = alike.filter((cell) => !isOurs(cell));
  const same = originals.length ? originals : alike;
  if (twins) return same.length === twins.length ? same[twins.indexOf(number)] : undefined;
  const counted = code.filter((cell) => cell.executionCount === number);
  const isEdited = counted.some((cell) => !isOurs(cell));
  return same.find((cell) => counted.includes(cell)) ?? (isEdited ? undefined : same.at(-1));
}

export function isOurs(cell: CellModel): boolean {
  return /^(\w+ *= *)?%%?bonsai\b/m.test(cell.sharedModel.getSource());
}

export function bodyOf(cell: CellModel): string {
  return cell.sharedModel
    .getSource()
    .replace(/^%%bonsai.*\n/, "")
    .trim();
}
