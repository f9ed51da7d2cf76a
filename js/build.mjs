import { build } from "esbuild";

const common = { bundle: true, format: "esm", target: "es2023", logLevel: "warning" };

await build({
  ...common,
  entryPoints: ["widget/loader.ts", "widget/app.ts", "widget/plotly.ts"],
  outdir: "../bonsai_nb/static",
  minify: true,
  define: { global: "globalThis", define: "undefined" },
});
// jupyter-builder turns this into a prebuilt extension.
await build({ ...common, entryPoints: ["lab/index.ts"], outdir: "lib", packages: "external" });
