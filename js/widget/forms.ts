// Typing code: to start a tree, to edit a node into a child, and to set the check.
import { button, type Child, h } from "./dom";
import { editor } from "./editor";
import type { Overlay } from "./overlay";
import type { Store } from "./store";
import type { SourceFile } from "./types";

const CHECK_HINT =
  "assert add(2, 3) == 5\n\nor pytest functions, or a command such as: node main.js";

function field(label: string, control: HTMLElement, kind = ""): HTMLElement {
  return h("div", `b-field ${kind}`, h("span", {}, label), control);
}

function footer(label: string, submit: () => unknown, more?: Child): HTMLElement {
  const keys = h("span", "b-facts", "Ctrl+Enter submits. Escape, then Tab, leaves an editor.");
  return h("div", "b-row", button(label, submit, { class: "b-primary" }), more, keys);
}

export function startForm(store: Store, done: () => void = () => {}): Child {
  const submit = async () => {
    const values = {
      code: code.state.doc.toString(),
      check: check.state.doc.toString(),
      filename: filename.value,
    };
    if (await store.act("start", values)) done();
  };
  const code = editor("", { label: "Code", hint: "Paste the code that fails", submit });
  const check = editor("", { label: "Check", hint: CHECK_HINT, submit });
  const filename = h("input", {
    "aria-label": "File name",
    placeholder: "File name, if not Python",
  });
  return [
    field("Code", code.dom, "b-large"),
    field("Check: what a fix has to pass", check.dom),
    footer("Plant", submit, filename),
  ];
}

export function editForm(store: Store, overlay: Overlay, node: number, file: SourceFile): void {
  const submit = async () => {
    const grown = await store.act<number[]>("edit", {
      node,
      path: file.path,
      code: code.state.doc.toString(),
    });
    if (!grown) return;
    overlay.close();
    store.select(grown.value[0]);
  };
  const code = editor(file.code, { label: "Code", language: file.language, submit });
  overlay.dialog(
    `Edit node ${node} into a new child`,
    [field(file.path, code.dom, "b-large"), footer("Run as a new child", submit)],
    true,
  );
}

export function checkForm(store: Store, overlay: Overlay): void {
  const submit = async () =>
    (await store.act("check", { check: check.state.doc.toString() })) && overlay.close();
  const check = editor(store.head.check, { label: "Check", hint: CHECK_HINT, submit });
  const label =
    store.head.checkKind === "model"
      ? "A model wrote these tests. Once you submit them they are yours, and can give a PASS."
      : "Python assertions, pytest functions, or a command";
  overlay.dialog(
    "The check",
    [field(label, check.dom, "b-large"), footer("Judge every node", submit)],
    true,
  );
}
