import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const common = { bundle: true, format: "esm", target: "es2023", logLevel: "warning" };

const { metafile } = await build({
  ...common,
  metafile: true,
  entryPoints: ["widget/loader.ts", "widget/app.ts", "widget/curve.ts", "widget/plotly.ts"],
  outdir: "../bonsai_nb/static",
  minify: true,
  define: { global: "globalThis", define: "undefined" },
});

// The bundled packages ask that their licences travel with them.
const folders = Object.keys(metafile.inputs).flatMap(
  (path) => path.match(/.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? [],
);
const licences = [...new Set(folders)].sort().flatMap((folder) =>
  readdirSync(folder)
    .filter((name) => /^licen[cs]e/i.test(name))
    .map((name) => `==> ${folder} <==\n\n${readFileSync(`${folder}/${name}`, "utf8")}`),
);
writeFileSync("../bonsai_nb/static/third-party-licenses.txt", licences.join("\n"));

// jupyter-builder turns this into a prebuilt extension.
await build({ ...common, entryPoints: ["lab/index.ts"], outdir: "lib", packages: "external" });
