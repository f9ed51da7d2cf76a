// The JupyterLab extension: the sidebar, and commands for the palette and the cell toolbar.
import { ILayoutRestorer } from "@jupyterlab/application";
import { ICommandPalette } from "@jupyterlab/apputils";
import { INotebookTracker, NotebookActions } from "@jupyterlab/notebook";
import { LabIcon } from "@jupyterlab/ui-components";
import { type CellModel, outputsOf, registry } from "../widget/jupyter";
import { insertCell } from "../widget/notebook";
import { Sidebar } from "./sidebar";
import type { App, NotebookPanel, Palette, Restorer, Tracker } from "./types";

function icon(name: string, path: string): LabIcon {
  const shape = `<path class="jp-icon3" fill="#616161" fill-rule="evenodd" d="${path}"/>`;
  const svgstr = `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">${shape}</svg>`;
  return new LabIcon({ name: `bonsai-nb:${name}`, svgstr });
}

const TREE = icon(
  "tree",
  "M8 5.5a4.5 3.5 0 1 1 9 0 4.5 2.5 0 0 1-9 0zM1.5 10.5a3.8 3 0 1 1 7.6 0 3.8 2 0 0 1-7.6 0zM15.5 11.5a3.5 2.7 0 1 1 7 0 3.5 1.8 0 0 1-7 0zM11.5 8h2c-1 2.5-.6 4-.2 5.5l2.5-1.2.6 1.2-2.8 1.7.4 2.8h-4c1-1.5 1.2-2.7.9-4L8 12.2l.8-1.2 2 1c-.1-1.3.1-2.6.7-4zM4 18h16l-2 4H6z",
);
const INSERT = icon(
  "insert",
  "M11 2h2v6.2l2.3-2.3 1.4 1.4L12 12 7.3 7.3l1.4-1.4L11 8.2zM3 14h18v8H3zm2 2v4h14v-4z",
);
const REPLACE = icon("replace", "M2 4h20v16H2zm2 2v12h16V6zm2 5h7V8l5 4-5 4v-3H6z");

function run(panel: NotebookPanel, index: number): Promise<boolean> {
  panel.content.deselectAll();
  panel.content.activeCellIndex = index;
  return NotebookActions.run(panel.content, panel.sessionContext);
}

const hasRaised = (cell: CellModel) =>
  outputsOf(cell).some((output) => output.output_type === "error");

/** Runs Python in the notebook's kernel, with no cell and no trace in its history. */
async function quietly(panel: NotebookPanel, code: string): Promise<void> {
  await panel.sessionContext.session?.kernel?.requestExecute({ code, silent: true }).done;
}

/** The cell itself is never run: that would change the kernel's variables. */
async function fixCell(panel: NotebookPanel, cell: CellModel): Promise<void> {
  const source = cell.sharedModel.getSource();
  const magic = "__import__('bonsai_nb.ui.notebook.magic', fromlist='*')";
  const text = `__import__('json').loads(${JSON.stringify(JSON.stringify(source))})`;
  if (hasRaised(cell)) {
    await quietly(panel, `${magic}.point_at(${text})`);
    await run(panel, insertCell(panel.context, "import bonsai_nb\n%bonsai fix", cell));
    return;
  }
  // It gives a wrong answer rather than an error, so open it for the user to add a check.
  await run(panel, insertCell(panel.context, "import bonsai_nb", cell));
  const cells = [...panel.context.model.cells];
  await run(
    panel,
    insertCell(panel.context, `%%bonsai\n${source}`, cells[cells.indexOf(cell) + 1]),
  );
}

async function fixNotebook(panel: NotebookPanel): Promise<void> {
  await panel.context.save(); // the file is what is read
  const name = panel.context.path.split("/").at(-1) as string;
  const word = /^[\w.][\w.-]*$/.test(name) ? name : `'./${name.replaceAll("'", "'\\''")}'`;
  await run(panel, insertCell(panel.context, `import bonsai_nb\n%bonsai fix ${word}`));
}

function activate(
  app: App,
  tracker: Tracker,
  palette: Palette | null,
  restorer: Restorer | null,
): void {
  const sidebar = new Sidebar(tracker);
  sidebar.title.icon = TREE;
  sidebar.title.caption = "Bonsai";
  app.shell.add(sidebar, "right", { rank: 90 });
  restorer?.add(sidebar, sidebar.id);
  registry.runCell = (context, index) => {
    const panel = tracker.find((other) => other.context === context);
    if (panel) void run(panel, index);
  };

  const cell = () => {
    const model = tracker.currentWidget?.content.activeCell?.model;
    return model?.type === "code" ? model : undefined;
  };
  const hasNode = () => Boolean(sidebar.store?.head.main);
  const commands = {
    show: { label: "Show the Bonsai sidebar", execute: () => app.shell.activateById(sidebar.id) },
    "fix-cell": {
      label: "Fix this cell",
      caption: "Fix this cell: grow fixes, and try them on a copy of its variables",
      icon: TREE,
      isVisible: () => Boolean(cell()),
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
      isVisible: hasNode,
      execute: () =>
        sidebar.store?.toCell({ after: tracker.currentWidget?.content.activeCell?.model }),
    },
    "replace-cell": {
      label: "Replace cell",
      caption: "Replace cell: put the selected bonsai node in this cell",
      icon: REPLACE,
      isVisible: () => hasNode() && Boolean(cell()),
      execute: () => cell() && sidebar.store?.toCell({ replace: cell() as CellModel }),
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
  id: "bonsai-nb:plugin",
  description: "A sidebar and cell commands for bonsai_nb.",
  autoStart: true,
  requires: [INotebookTracker],
  optional: [ICommandPalette, ILayoutRestorer],
  activate,
};
