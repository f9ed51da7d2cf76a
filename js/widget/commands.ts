// Everything that can be done, once. Buttons, menus, the palette and the keys all come from here.
import { insertAsCell, putBack, replaceCells } from "./cells";
import { type DetailsView, TABS } from "./details";
import { ACTIVITY_NAMES } from "./dom";
import { earlierMenu } from "./earlier";
import { exportFile, importFile } from "./files";
import { checkForm, editForm, startForm } from "./forms";
import { registry } from "./jupyter";
import { modelMenu } from "./models";
import type { Command, Overlay } from "./overlay";
import type { Panes } from "./panes";
import type { QuestionView } from "./question";
import type { Store } from "./store";
import { ACTIVITIES, type Toolbar } from "./toolbar";
import type { TreeView } from "./tree";

export interface Parts {
  store: Store;
  overlay: Overlay;
  toolbar: Toolbar;
  tree: TreeView;
  details: DetailsView;
  question: QuestionView;
  panes: Panes;
  toggleAgent(): void;
}

export function commandsOf(parts: Parts) {
  const { store, overlay, toolbar, tree, details, question, panes, toggleAgent } = parts;
  const hasNode = () => store.isLive && store.node !== undefined;
  const isChild = () => hasNode() && store.node?.parent !== null;
  const hasCode = () =>
    hasNode() && store.node?.verdict !== "INVALID" && store.node?.activity !== "reduce";
  const isFix = () => isChild() && hasCode();
  const canRun = () => hasNode() && store.head.canRun;
  const canReplace = () => isFix() && store.head.canReplace && store.context !== undefined;
  const selected = () => store.selected as number;
  const act = (verb: string) => () => store.act("act", { verb, node: store.selected });
  const go = (label: string, keys: string[], target: () => number | null | undefined): Command => ({
    label,
    keys,
    run: () => store.select(target() ?? Number.NaN),
  });
  const edit = async () => {
    const node = store.node;
    const file = node && (await details.file(await store.details(node)));
    if (node && file) editForm(store, overlay, node.id, file);
  };

  const grow: Command[] = ACTIVITIES.map((activity) => ({
    label: `Grow: ${ACTIVITY_NAMES[activity]}`,
    keys: [activity[0]],
    when: () => !toolbar.obstacle(activity),
    run: () => toolbar.spawn(toolbar.current(activity)),
  }));
  const named = {
    apply: {
      label: "Apply",
      when: () => isFix() && store.head.canApply && !store.head.canReplace,
      run: act("apply"),
    },
    replaceAndRun: {
      label: "Replace and run",
      when: () => canReplace() && store.head.cell !== null && registry.runCell !== undefined,
      run: () => replaceCells(store, selected(), true),
    },
    replace: {
      label: "Replace cells",
      when: canReplace,
      run: () => replaceCells(store, selected()),
    },
    putBack: { label: "Put back", when: () => Boolean(store.replaced), run: () => putBack(store) },
    carry: {
      label: "Try on the present code",
      when: () => isFix() && store.head.isEarlier && store.node?.activity !== "reproduce",
      run: () => store.carry(store.selected),
    },
    run: {
      label: "Run",
      when: () => canRun() && Boolean(store.node?.isDue) && store.head.jobs.length === 0,
      run: () => store.act("run"),
    },
    earlier: {
      label: "Open an earlier tree",
      when: () => store.isLive && store.head.earlier > 0,
      run: () => earlierMenu(store, overlay),
    },
    insert: {
      label: "Insert as cell",
      when: () =>
        isFix() &&
        ["code", "cell"].includes(store.head.source ?? "") &&
        store.context !== undefined,
      run: () => insertAsCell(store, selected(), store.cell),
    },
    question: {
      label: "Ask me",
      keys: ["q"],
      when: () =>
        isChild() && canRun() && ["PASS", "UNCHECKED"].includes(store.node?.verdict ?? ""),
      run: () => question.open(),
    },
    saveAnswers: {
      label: "Save answers as tests",
      when: () => isChild() && canRun() && store.node?.verdict === "PASS" && store.head.answers > 0,
      run: async () => {
        const grown = await store.act<number>("save_answers", { node: store.selected });
        if (grown) store.select(grown.value);
      },
    },
    edit: { label: "Edit", keys: ["i"], when: canRun, run: edit },
    trim: {
      label: "Trim",
      keys: ["x", "Delete"],
      when: () => isChild() && !store.head.isEarlier,
      run: act("trim"),
    },
    undo: {
      label: "Undo",
      keys: ["u"],
      when: () => Boolean(store.head.undo),
      run: () => store.act("undo"),
    },
    redo: {
      label: "Redo",
      keys: ["U"],
      when: () => Boolean(store.head.redo),
      run: () => store.act("redo"),
    },
    reduce: { label: "Reduce", when: () => toolbar.canReduce(), run: () => toolbar.reduce() },
    check: { label: "Set the check", when: canRun, run: () => checkForm(store, overlay) },
    model: { label: "Choose a model", keys: ["m"], run: () => modelMenu(store, overlay) },
    heatmap: {
      label: "Show or hide the heatmap",
      keys: ["h"],
      when: hasNode,
      run: () => panes.showHeatmap(!panes.hasHeatmap),
    },
    agent: { label: "Show or hide the agent", keys: ["a"], when: canRun, run: toggleAgent },
    palette: {
      label: "List the commands",
      keys: ["?", "k"],
      run: (): void => overlay.palette(all),
    },
  } satisfies Record<string, Command>;
  const files: Command[] = [
    { label: "Export as a notebook", when: hasNode, run: () => exportFile(store, ".ipynb") },
    { label: "Export as JSON", when: hasNode, run: () => exportFile(store, ".json") },
    { label: "Import a file", run: () => importFile(store) },
    {
      label: "Start from new code",
      when: hasNode,
      run: () => {
        const form = startForm(store, () => close());
        const close = overlay.dialog("New code", form, true);
      },
    },
  ];
  const all: Command[] = [
    ...grow,
    {
      label: "Repeat the last activity",
      keys: ["."],
      when: () => toolbar.last !== undefined,
      run: () => toolbar.last && toolbar.spawn(toolbar.last),
    },
    {
      label: "Cancel",
      keys: ["c"],
      when: () => store.head.jobs.length > 0,
      run: () => store.cancel(),
    },
    ...Object.values(named),
    go("Select the parent", ["p", "ArrowDown"], () => store.node?.parent),
    go("Select the first child", ["ArrowUp"], () => store.childrenOf(store.selected)[0]?.id),
    go("Select the node to the left", ["ArrowLeft"], () => tree.neighbour(-1)),
    go("Select the node to the right", ["ArrowRight"], () => tree.neighbour(1)),
    go("Select the best", ["b"], () => store.head.best),
    { label: "Type a hint", keys: ["/"], run: () => toolbar.hint.focus() },
    { label: "Pin the last activity with this count", run: () => toolbar.pin() },
    ...Array.from({ length: 9 }, (_, index) => ({
      label: `Grow pin ${index + 1}`,
      keys: [String(index + 1)],
      when: () => index < toolbar.pins.length,
      run: () => toolbar.spawn(toolbar.pins[index]),
    })),
    { label: "Zoom in", keys: ["+", "="], run: () => tree.scale(1.5) },
    { label: "Zoom out", keys: ["-"], run: () => tree.scale(1 / 1.5) },
    { label: "Fold or unfold the branches like this one", keys: ["z"], run: () => tree.toggle() },
    { label: "Fit the tree", keys: ["0"], run: () => tree.fit() },
    ...TABS.map((tab) => ({
      label: `Show ${tab}`,
      when: () => details.offered.includes(tab),
      run: () => details.show(tab),
    })),
    ...(["tree", "details", "heatmap"] as const).map((pane) => ({
      label: `Focus on the ${pane}`,
      run: () => panes.focus(pane),
    })),
    ...files,
  ];
  const ofNode: Command[] = [
    named.run,
    named.carry,
    named.apply,
    named.replaceAndRun,
    named.replace,
    named.putBack,
    named.insert,
    named.edit,
    named.trim,
    named.question,
    named.saveAnswers,
  ];
  const keeping: Command[] = [
    named.carry,
    named.apply,
    named.replaceAndRun,
    named.replace,
    named.insert,
  ];
  return { ...named, grow, ofNode, keeping, files, all };
}

export type Commands = ReturnType<typeof commandsOf>;
