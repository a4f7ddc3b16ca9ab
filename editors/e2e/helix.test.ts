import { deepEqual, match } from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { basename, delimiter, join } from "node:path";
import { after, test } from "node:test";
import { stripVTControlCharacters } from "node:util";

import { eventually } from "./eventually.ts";
import { binary, LINE, PATIENT, Project, repository, ROW, saved } from "./project.ts";
import { BAKERY, QUERY, Shop, TODO } from "./shop.ts";
import { Terminal } from "./terminal.ts";

const fragment = readFileSync(join(repository, "editors/helix/languages.toml"), "utf8");
const project = new Project(PATIENT);
project.write(".config/helix/languages.toml", fragment);
project.write("project/Bakery.java", BAKERY);
mkdirSync(join(project.home, "bin"));
symlinkSync(binary, join(project.home, "bin/attune"));
project.env.PATH = [join(project.home, "bin"), project.env.PATH].join(delimiter);
const helix = new Terminal(project, ["hx"]);
after(() => {
  helix.close();
  project.remove();
});

async function command(line: string): Promise<void> {
  helix.press("Escape");
  await helix.shows(/ NOR /);
  helix.type(`:${line}\r`);
}

test("Helix keeps its own servers", () => {
  for (const [, language = ""] of fragment.matchAll(/^name = "(.*)"/gm)) {
    const servers = (XDG_CONFIG_HOME: string) => {
      const env = { ...project.env, XDG_CONFIG_HOME };
      const health = execFileSync("hx", ["--health", language], { encoding: "utf8", env, cwd: project.folder });
      return stripVTControlCharacters(health.replace(/Configured debug[^]*/, "")).match(/(?<=^ +[✓✘] )[^:]+/gm) ?? [];
    };
    deepEqual(servers(join(project.home, ".config")), [...servers(project.folder), "attune"]);
  }
});

// The server must have started before the first key, or Helix asks nobody.
test("Helix starts the server", async () => {
  await helix.shows(/ NOR /);
  await command(`open ${project.newFile("ledger.rec")}:${String(ROW)}`);
  await helix.shows(/ NOR .*Till1/);
  await eventually(() => {
    const screen = helix.screen();
    helix.type(":lsp-workspace-command attune.statistics\r");
    match(screen, /0 suggestions shown/);
  });
});

for (const [where, present, typed, label] of [
  ["in mid-word", "ledger.", "rec", "recordPayment(customer, invoice.total());"],
  ["after a dot", "ledger", ".", "recordPayment(customer, invoice.total());"],
  ["inside auto-closed brackets", "ledger.recordPayment", "(", "customer, invoice.total());"],
  ["after a space", "ledger.recordPayment(customer,", " ", "invoice.total());"],
] as const) {
  test(`Helix accepts a line ${where}`, async () => {
    const file = await eventually(async () => {
      const attempt = project.newFile(present);
      await command(`open ${attempt}:${String(ROW)}`);
      helix.type("A");
      await helix.shows(new RegExp(` INS .*${basename(attempt)}`));
      helix.type(typed);
      await helix.offersFirst(label);
      return attempt;
    });
    helix.press("Tab");
    await helix.shows(/attune, \d+% sure/);
    helix.press("Enter");
    await command("write");
    await saved(file, LINE);
  });
}

test("Helix shows the counts", async () => {
  await command("lsp-workspace-command attune.statistics");
  await helix.shows(/suggestions shown, [1-9]\d* accepted/);
});

test("Helix writes a scaffold", async () => {
  const shop = new Shop(project, TODO);
  await command(`open ${shop.path}:${String(Shop.ROW)}`);
  await helix.shows(/TODO/);
  helix.type(" a");
  await helix.shows(/Write a scaffold for this comment/);
  helix.press("Enter");
  await helix.shows(/Shop1\.java ?\[\+\]/);
  await command("write");
  await shop.hasScaffold("void");
});

test("Helix searches by description", async () => {
  helix.type(` S${QUERY}`);
  await helix.shows(/> +function +prepare/);
  helix.press("Enter");
  await helix.shows(/ NOR .*Bakery\.java.* 5:/);
});
