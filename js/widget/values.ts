// The Values tab: what each branch did to the variables, side by side.
import { button, type Child, h, pill } from "./dom";
import type { Store } from "./store";
import { empty } from "./tabs";
import type { Entry, SideBySide } from "./types";

export async function valuesView(store: Store): Promise<Child> {
  const { verdicts, rows } = await store.ask<SideBySide>("values");
  if (!rows.length) return empty("No value was seen, and no call on which the branches differ.");
  const ids = Object.keys(verdicts).map(Number);
  const marks = (id: number) => ({ "data-selected": id === store.selected });
  const heading = (id: number) =>
    h(
      "th",
      marks(id),
      button(`#${id}`, () => store.select(id), { class: "b-link" }),
      pill(verdicts[id]),
    );
  const body = rows.flatMap(({ label, entries, differs }) => [
    h(
      "tr",
      { "data-differs": differs },
      h("th", { colspan: ids.length }, h("code", {}, label), !differs && " is the same in all"),
    ),
    h(
      "tr",
      {},
      ids.map((id) => h("td", marks(id), entries[id] && entry(entries[id]))),
    ),
  ]);
  return h(
    "table",
    "b-values",
    h("thead", {}, h("tr", {}, ids.map(heading))),
    h("tbody", {}, body),
  );
}

function entry({ text, note, table, pictures }: Entry): Child {
  const row = (cells: string[], index: number) =>
    h(
      "tr",
      {},
      cells.map((cell) => h(index ? "td" : "th", {}, cell)),
    );
  return [
    note && h("p", "b-warning", note),
    h("div", {}, text),
    table.length > 0 && h("table", "b-frame", table.map(row)),
    pictures.map((picture) => h("img", { alt: "A plot", src: `data:image/png;base64,${picture}` })),
  ];
}
