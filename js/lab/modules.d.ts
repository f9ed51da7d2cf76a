// JupyterLab supplies these at run time. Its own typings would add 500 MB to every install.

declare module "*.css";

declare module "@lumino/widgets" {
  export class Widget {
    id: string;
    readonly node: HTMLElement;
    readonly title: { icon: unknown; caption: string };
    addClass(name: string): void;
  }
}

declare module "@jupyterlab/ui-components" {
  export class LabIcon {
    constructor(options: { name: string; svgstr: string });
  }
}

declare module "@jupyterlab/application" {
  export const ILayoutRestorer: unknown;
}

declare module "@jupyterlab/apputils" {
  export const ICommandPalette: unknown;
}

declare module "@jupyterlab/notebook" {
  export const INotebookTracker: unknown;
  export const NotebookActions: { run(notebook: unknown, session: unknown): Promise<boolean> };
}
