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
  const keys = h("span", "b-facts", "Ctrl+Enter submits. After Ctrl+M, Tab leaves an editor.");
  return h("div", "b-row", button(label, submit, { class: "b-primary" }), more, keys);
}

/** An editor whose text outlives its form, until it is submitted. */
function draft(store: Store, key: string, text: string, options: Parameters<typeof editor>[1]) {
  const onChange = (typed: string) => store.drafts.set(key, typed);
  const { dom } = editor(store.drafts.get(key) ?? text, { ...options, onChange });
  return { dom, text: () => store.drafts.get(key) ?? text, done: () => store.drafts.delete(key) };
}

export function startForm(store: Store, done: () => void = () => {}): Child {
  const submit = async () => {
    const values = { code: code.text(), check: check.text(), filename: filename.value };
    if (!(await store.act("start", values))) return;
    code.done();
    check.done();
    done();
  };
  const hint = "Paste the code that fails";
  const code = draft(store, "new code", "", { label: "Code", hint, submit });
  const check = draft(store, "new check", "", { label: "Check", hint: CHECK_HINT, submit });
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
  const { path, language } = file;
  const submit = async () => {
    const grown = await store.act<number[]>("edit", { node, path, code: code.text() });
    if (!grown) return;
    code.done();
    close();
    store.select(grown.value[0]);
  };
  const code = draft(store, `${node} ${path}`, file.code, { label: "Code", language, submit });
  const close = overlay.dialog(
    `Edit node ${node} into a new child`,
    [field(path, code.dom, "b-large"), footer("Run as a new child", submit)],
    true,
  );
}

export function checkForm(store: Store, overlay: Overlay): void {
  const submit = async () => {
    if (!(await store.act("check", { check: check.text() }))) return;
    check.done();
    close();
  };
  const present = store.head.check;
  const options = { label: "Check", hint: CHECK_HINT, submit };
  const check = draft(store, `check ${present}`, present, options);
  const label =
    store.head.checkKind === "model"
      ? "A model wrote these tests. Once you submit them they are yours, and can give a PASS."
      : "Python assertions, pytest functions, or a command";
  const close = overlay.dialog(
    "The check",
    [field(label, check.dom, "b-large"), footer("Judge every node", submit)],
    true,
  );
}
