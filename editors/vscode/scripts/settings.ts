/** Writes the server's settings into the extension's manifest, from `attune settings --schema`. `--check` only compares. */
import { deepStrictEqual } from "node:assert";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

interface Schema {
  type?: string;
  const?: string;
  default?: unknown;
  description?: string;
  minimum?: number;
  maximum?: number;
  items?: Schema;
  oneOf?: Schema[];
  properties?: Record<string, Schema>;
}

function leaves(name: string, schema: Schema): [string, Schema][] {
  if (!schema.properties) return [[name, schema]];
  return Object.entries(schema.properties).flatMap(([key, inner]) => leaves(`${name}.${key}`, inner));
}

function declaration(name: string, { type, oneOf, description, minimum, maximum, items, ...rest }: Schema): object {
  if (!description) throw new Error(`${name} has no description`);
  // Any free text may name something to load, and the other two decide what is downloaded: a workspace may set none.
  const userOnly = (type === "string" && !oneOf) || ["attune.device", "attune.offline"].includes(name);
  return {
    type: type ?? "string",
    scope: userOnly ? "machine" : "window",
    default: rest.default,
    markdownDescription: description,
    minimum,
    maximum,
    items,
    enum: oneOf?.map((choice) => choice.const),
    enumDescriptions: oneOf?.map((choice) => choice.description),
  };
}

const binary = process.env.ATTUNE_BIN ?? fileURLToPath(new URL("../../../target/debug/attune", import.meta.url));
const schema = JSON.parse(execFileSync(binary, ["settings", "--schema"], { encoding: "utf8" })) as Schema;
const path = new URL("../package.json", import.meta.url);
const stored = readFileSync(path, "utf8");
const manifest = JSON.parse(stored) as { contributes: { configuration: { id: string; properties: object }[] } };
const section = manifest.contributes.configuration.find(({ id }) => id === "attune.server");
if (!section) throw new Error("the manifest has no section attune.server");
section.properties = Object.fromEntries(leaves("attune", schema).map(([name, leaf]) => [name, declaration(name, leaf)]));
const generated = `${JSON.stringify(manifest, null, 2)}\n`;

if (process.argv.includes("--check")) deepStrictEqual(JSON.parse(stored), JSON.parse(generated));
else writeFileSync(path, generated);
