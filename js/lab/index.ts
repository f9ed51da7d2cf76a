// The JupyterLab extension: the sidebar, and commands for the palette and the cell toolbar.
import { ILayoutRestorer } from "@jupyterlab/application";
import { ICommandPalette } from "@jupyterlab/apputils";
import { INotebookTracker } from "@jupyterlab/notebook";
import { ISettingRegistry } from "@jupyterlab/settingregistry";
import { chosenFix, insertAsCell, overwriteCell, replaceCells } from "../widget/cells";
import { h } from "../widget/dom";
import { type CellModel, registry } from "../widget/jupyter";
import { bodyOf, cellById, isOurs } from "../widget/notebook";
import { CELL, fixCell, fixing, fixNotebook, run, sessionOf } from "./fixing";
import { INSERT, REPLACE, TREE } from "./icons";
import { offerFixes } from "./offer";
import { Sidebar } from "./sidebar";
import { STYLE } from "./style";
import type { App, NotebookPanel, Palette, Restorer, Settings, Tracker } from "./types";
import { addViews } from "./view";

const ID = "bonsai-nb:plugin";

function activate(
  app: App,
  tracker: Tracker,
  palette: Palette | null,
  restorer: Restorer | null,
  settings: Settings | null,
): void {
  document.head.append(h("style", {}, STYLE));
  const sidebar = new Sidebar(tracker);
  sidebar.title.icon = TREE;
  sidebar.title.caption = "Bonsai";
  app.shell.add(sidebar, "right", { rank: 90 });
  restorer?.add(sidebar, sidebar.id);
  registry.runCell = async (context, cell) => {
    const panel = tracker.find((other) => other.context === context);
    return panel ? run(panel, cell) : false;
  };
  const equip = (panel: NotebookPanel) => {
    addViews(panel);
    offerFixes(panel);
  };
  tracker.forEach(equip);
  tracker.widgetAdded.connect((_, panel) => equip(panel));
  void settings?.load(ID).then((own) => {
    const follow = () => document.body.classList.toggle("bonsai-no-offers", !own.composite.offer);
    own.changed.connect(follow);
    follow();
  });

  const cell = () => {
    const model = tracker.currentWidget?.content.activeCell?.model;
    return model?.type === "code" ? model : undefined;
  };
  // One cell never gets the code of another cell's session.
  const pasted = (target: CellModel) => {
    const { store } = sidebar;
    if (!store?.head.main || store.head.source === "cell") return undefined;
    const isCopy = store.cell === target && target.sharedModel.getSource().startsWith("%%bonsai");
    return isCopy || !store.head.name.startsWith(CELL) ? store : undefined;
  };
  const replace = async (target: CellModel) => {
    const isOwn = fixing.has(target) || sessionOf(target);
    const own = cellById(tracker.currentWidget?.context, sessionOf(target)?.owner) ?? target;
    const was = bodyOf(own);
    await fixing.get(target);
    const store = isOwn ? sessionOf(target) : pasted(target);
    if (store?.head.isEarlier)
      return store.tell({ text: "This tree grew from earlier code, so nothing was changed." });
    const node = store && (await chosenFix(store));
    if (!store || node === undefined) return;
    if (store.head.source === "cell") await replaceCells(store, node);
    else await overwriteCell(store, node, store.owner ?? own.id, was);
  };
  const insert = async (after?: CellModel) => {
    if (after) await fixing.get(after);
    const store = (after && sessionOf(after)) ?? sidebar.store;
    const node = store && (await chosenFix(store));
    if (store && node !== undefined) await insertAsCell(store, node, after);
  };
  const commands = {
    show: { label: "Show the Bonsai sidebar", execute: () => app.shell.activateById(sidebar.id) },
    "fix-cell": {
      label: "Fix this cell",
      caption: "Fix this cell: grow fixes, and try them on a copy of its variables",
      icon: TREE,
      isVisible: () => Boolean(cell()) && !isOurs(cell() as CellModel),
      execute: () => cell() && fixCell(tracker.currentWidget as NotebookPanel, cell() as CellModel),
    },
    "fix-notebook": {
      label: "Fix this notebook",
      caption: "Fix this notebook: save it, and mend it against its saved outputs",
      icon: TREE,
      isVisible: () => Boolean(tracker.currentWidget),
      execute: () => tracker.currentWidget && fixNotebook(tracker.currentWidget),
    },
    "insert-cell": {
      label: "Insert as cell",
      caption: "Insert as cell: the selected bonsai node, below this cell",
      icon: INSERT,
      isVisible: () => Boolean(sidebar.store?.head.main),
      execute: () => insert(tracker.currentWidget?.content.activeCell?.model),
    },
    "replace-cell": {
      label: "Replace cell",
      caption: "Replace cell: put in the fix that is selected in its tree",
      icon: REPLACE,
      isVisible: () => {
        const target = cell();
        return Boolean(target && (fixing.has(target) || sessionOf(target) || pasted(target)));
      },
      execute: () => cell() && replace(cell() as CellModel),
    },
  };
  for (const [name, options] of Object.entries(commands)) {
    const command = `bonsai-nb:${name}`;
    const notify = () => app.commands.notifyCommandChanged(command);
    app.commands.addCommand(command, options);
    palette?.addItem({ command, category: "Bonsai" });
    registry.changes.addEventListener("change", notify);
    tracker.activeCellChanged.connect(notify);
  }
}

export default {
  id: ID,
  description: "A sidebar and cell commands for bonsai_nb.",
  autoStart: true,
  requires: [INotebookTracker],
  optional: [ICommandPalette, ILayoutRestorer, ISettingRegistry],
  activate,
};
