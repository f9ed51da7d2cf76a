import { LabIcon } from "@jupyterlab/ui-components";

function icon(name: string, path: string): LabIcon {
  const shape = `<path class="jp-icon3" fill="#616161" fill-rule="evenodd" d="${path}"/>`;
  const svgstr = `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">${shape}</svg>`;
  return new LabIcon({ name: `bonsai-nb:${name}`, svgstr });
}

export const TREE = icon(
  "tree",
  "M8 5.5a4.5 3.5 0 1 1 9 0 4.5 2.5 0 0 1-9 0zM1.5 10.5a3.8 3 0 1 1 7.6 0 3.8 2 0 0 1-7.6 0zM15.5 11.5a3.5 2.7 0 1 1 7 0 3.5 1.8 0 0 1-7 0zM11.5 8h2c-1 2.5-.6 4-.2 5.5l2.5-1.2.6 1.2-2.8 1.7.4 2.8h-4c1-1.5 1.2-2.7.9-4L8 12.2l.8-1.2 2 1c-.1-1.3.1-2.6.7-4zM4 18h16l-2 4H6z",
);
export const INSERT = icon(
  "insert",
  "M11 2h2v6.2l2.3-2.3 1.4 1.4L12 12 7.3 7.3l1.4-1.4L11 8.2zM3 14h18v8H3zm2 2v4h14v-4z",
);
export const REPLACE = icon("replace", "M2 4h20v16H2zm2 2v12h16V6zm2 5h7V8l5 4-5 4v-3H6z");
