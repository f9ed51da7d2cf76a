// Bundled apart, and sent by the kernel only when a heatmap is first opened.
// @ts-expect-error: the partial bundles ship no types
export { default } from "plotly.js-cartesian-dist-min";
