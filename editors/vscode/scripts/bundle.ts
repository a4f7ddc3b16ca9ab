/** Bundles the extension into dist/, with the licence of every package that goes into the bundle. */
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";

import { buildSync } from "esbuild";

const { metafile } = buildSync({
  entryPoints: ["src/extension.ts"],
  outfile: "dist/extension.cjs",
  bundle: true,
  minify: true,
  metafile: true,
  platform: "node",
  // The Node.js inside the oldest VS Code that the manifest names. See src/tsconfig.json.
  target: "node20.9",
  // jsonc-parser's CommonJS build loads its parts in a way that a bundler cannot follow.
  mainFields: ["module", "main"],
  external: ["vscode"],
});

const packages = Object.keys(metafile.inputs).flatMap((input) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? []);
const notices = [...new Set(packages)].map((folder) => {
  const licence = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  if (!licence) throw new Error(`${folder} has no licence file`);
  return `${basename(folder)}\n\n${readFileSync(join(folder, licence), "utf8")}`;
});
writeFileSync("dist/ThirdPartyNotices.txt", notices.join("\n\n"));
