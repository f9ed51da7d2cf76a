// JupyterLab supplies these at run time. Its own typings would add 500 MB to every install.

declare module "*.css";

declare module "@lumino/widgets" {
  export class Widget {
    id: string;
    readonly node: HTMLElement;
    readonly title: { icon: unknown; caption: string };
    readonly isDisposed: boolean;
    addClass(name: string): void;
    dispose(): void;
  }
  export class Panel extends Widget {
    readonly widgets: readonly Widget[];
    addWidget(widget: Widget): void;
  }
}

declare module "@jupyterlab/ui-components" {
  export class LabIcon {
    constructor(options: { name: string; svgstr: string });
    element(options: { tag: string }): HTMLElement;
  }
}

declare module "@jupyterlab/application" {
  export const ILayoutRestorer: unknown;
}

declare module "@jupyterlab/apputils" {
  export const ICommandPalette: unknown;
}

declare module "@jupyterlab/settingregistry" {
  export const ISettingRegistry: unknown;
}

declare module "@jupyterlab/notebook" {
  export const INotebookTracker: unknown;
  export const NotebookActions: { run(notebook: unknown, session: unknown): Promise<boolean> };
}
