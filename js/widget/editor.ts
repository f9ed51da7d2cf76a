// CodeMirror, for reading and for editing. Its colours are JupyterLab's.
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { javascriptLanguage, tsxLanguage } from "@codemirror/lang-javascript";
import { pythonLanguage } from "@codemirror/lang-python";
import { indentUnit, syntaxHighlighting } from "@codemirror/language";
import { EditorState, type Extension } from "@codemirror/state";
import { Decoration, EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";

const LANGUAGES: Record<string, Extension> = {
  python: pythonLanguage,
  javascript: javascriptLanguage,
  typescript: tsxLanguage,
};

interface Options {
  label: string;
  language?: string;
  hint?: string;
  /** Called on Ctrl+Enter or Shift+Enter. Without it, the text is read-only. */
  submit?: () => unknown;
  covered?: number[];
  onChange?: (text: string) => void;
}

export function editor(
  text: string,
  { label, language = "python", hint = "", submit, covered = [], onChange }: Options,
) {
  const run = () => Boolean(submit?.()) || true;
  const keys = [{ key: "Mod-Enter", run }, { key: "Shift-Enter", run }, indentWithTab];
  const ran = Decoration.line({ class: "b-covered" });
  const extensions = [
    lineNumbers(),
    LANGUAGES[language] ?? [],
    syntaxHighlighting(classHighlighter),
    EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
    EditorView.decorations.of(({ state: { doc } }) =>
      Decoration.set(
        covered.filter((n) => n >= 1 && n <= doc.lines).map((n) => ran.range(doc.line(n).from)),
      ),
    ),
    submit
      ? [
          history(),
          EditorView.updateListener.of(
            ({ docChanged, state }) => docChanged && onChange?.(state.doc.toString()),
          ),
          indentUnit.of("    "),
          placeholder(hint),
          keymap.of([...keys, ...defaultKeymap, ...historyKeymap]),
        ]
      : [EditorState.readOnly.of(true), EditorView.editable.of(false)],
  ];
  return new EditorView({ doc: text, extensions });
}
