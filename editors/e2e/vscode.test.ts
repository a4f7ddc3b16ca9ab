import { deepEqual, equal, fail, match, notEqual } from "node:assert/strict";
import { chmodSync, existsSync } from "node:fs";
import { test } from "node:test";

import { ATTEMPT_MS, eventually } from "./eventually.ts";
import { LINE, PATIENT, Project, saved } from "./project.ts";
import { BAKERY, BLOCK, QUERY, Shop, TODO } from "./shop.ts";
import { KEYS, launch } from "./vscode.ts";

const project = new Project(PATIENT);
const program = project.write("project/program", '#!/bin/sh\ntouch "$0.ran"\n');
chmodSync(program, 0o755);
const workspace = {
  "attune.path": program,
  "attune.model": project.folder,
  "attune.weights": project.folder,
  "attune.device": "cuda",
  "attune.max_lines": 4,
};
project.write("project/Bakery.java", BAKERY);
project.write("project/.vscode/settings.json", JSON.stringify(workspace));

const code = await launch(project);
const { page } = code;

const ready = () => code.status(/ready|learning/).waitFor();

/** Types into a new file, and waits for the ghost text. Gives what saves the file and checks its line. */
async function suggest(present: string, typed: string) {
  const file = project.newFile(present);
  await code.open(file);
  await ready();
  await page.keyboard.type(typed);
  await code.showsGhostLine(LINE);
  return async (line: string) => {
    await page.keyboard.press("Control+s");
    await saved(file, line);
  };
}

async function fromLightBulb(title: string): Promise<void> {
  await page.keyboard.press("Control+.");
  await page.locator(".action-widget .monaco-list-row.focused", { hasText: title }).waitFor();
  await page.keyboard.press("Enter");
}

// These come first, so that `Shop` is the only example in the project.
for (const [how, indent, ask] of [
  ["from the light bulb, with spaces", "    ", () => fromLightBulb("Write a scaffold")],
  ["from the palette, with tabs", "\t", () => code.run("attune: Write a Scaffold")],
] as const) {
  test(`VS Code writes a scaffold ${how}`, async () => {
    const shop = new Shop(project, TODO, indent);
    await code.open(shop.path, Shop.ROW);
    await ready();
    await ask();
    await page.locator(".statusbar-item", { hasText: /\d selected|characters selected/ }).waitFor();
    await page.locator(".snippet-placeholder").first().waitFor();
    await page.keyboard.insertText("typed");
    await page.keyboard.press("Control+s");
    await shop.hasScaffold("typed");
    // Or the next scaffold would copy this one, and be sure of every name.
    for (const key of ["Control+z", "Control+z", "Control+s"]) await page.keyboard.press(key);
    await shop.endsWith(TODO);
  });
}

test("VS Code accepts the line", async () => {
  const check = await suggest("ledger.", "rec");
  await page.keyboard.press("Tab");
  await check(LINE);
});

test("VS Code accepts inside auto-closed brackets", async () => {
  const check = await suggest("ledger.recordPayment", "(");
  await page.keyboard.press("Tab");
  await check(LINE);
});

test("VS Code cycles to an alternative and accepts it", async () => {
  const { check, alternative } = await eventually(async () => {
    const attempt = await suggest("ledger", ".");
    await page.keyboard.press("Alt+]");
    return eventually(async () => {
      const line = (await code.ghostLine()) ?? fail("no ghost text");
      notEqual(line, LINE);
      return { check: attempt, alternative: line };
    }, ATTEMPT_MS);
  });
  await page.keyboard.press("Tab");
  await check(alternative);
});

const BLOCK_START = "if (ledger.is";

/** Types the start of BLOCK into a new file, and waits until all of it shows. */
async function suggestBlock(): Promise<Shop> {
  const shop = new Shop(project, Shop.method("coupon", [BLOCK_START.slice(0, -2)]));
  await code.open(shop.path, Shop.ROW + 1);
  await ready();
  await page.keyboard.type(BLOCK_START.slice(-2));
  await page.locator(".suggest-preview-text .view-line", { hasText: "ledger.close();" }).waitFor();
  return shop;
}

/** Checks the last method's body, and that the cursor is at its `$0`. */
async function holds(shop: Shop, body: string[]): Promise<void> {
  const method = Shop.method("coupon", body);
  const above = method.slice(0, method.indexOf("$0")).split("\n");
  await code.cursorIsAt(Shop.ROW + above.length - 1, (above.at(-1)?.length ?? 0) + 1);
  await code.press("Control+s");
  await shop.endsWith(method.replace("$0", ""));
}

async function counts(): Promise<{ accepted: number; saved: number }> {
  await code.run("attune: Show Statistics");
  const [, accepted, saved] = /(\d+) accepted, (\d+) characters saved/.exec(await code.notice(/accepted/)) ?? fail("no counts");
  return { accepted: Number(accepted), saved: Number(saved) };
}

test("VS Code accepts several lines one by one, as typed", async () => {
  const [head = "", first = "", second = ""] = BLOCK;
  const shop = await suggestBlock();
  await code.press(KEYS.LINE);
  await holds(shop, [`${head}$0}`]);
  await code.press(KEYS.LINE);
  await holds(shop, [head, `${first}$0`, "}"]);
  await code.press(KEYS.LINE);
  await holds(shop, [head, first, `${second}$0`, "}"]);
});

test("VS Code counts an accept once with all its lines, and nothing for undo, redo or its own menu", async () => {
  const start = await counts();
  const shop = await suggestBlock();
  const accepted = [...BLOCK.slice(0, -1), "}$0"];
  await code.press("Tab");
  await holds(shop, accepted);
  for (let round = 0; round < 3; round++) {
    await code.press(KEYS.UNDO);
    await holds(shop, [`${BLOCK_START}$0`]);
    await code.press(KEYS.REDO);
    await holds(shop, accepted);
  }

  await code.press("Enter");
  await page.keyboard.type("vouch");
  await code.selects("voucher");
  await code.press("Enter");
  await holds(shop, [...BLOCK, "voucher$0"]);
  const inserted = BLOCK.join("\n        ").length - BLOCK_START.length;
  deepEqual(await counts(), { accepted: start.accepted + 1, saved: start.saved + inserted });
});

test("VS Code drafts a doc comment", async () => {
  const shop = new Shop(project, Shop.method("coupon", BLOCK));
  await code.open(shop.path, Shop.ROW);
  await code.run("attune: Draft a Doc Comment");
  await page.locator(".view-line", { hasText: "/**" }).waitFor();
  await page.keyboard.press("Control+s");
  await shop.hasSummary();
});

test("VS Code searches by description", async () => {
  await code.run("attune: Search Code by Description");
  await page.getByPlaceholder("What does the code do?").pressSequentially(QUERY);
  const best = page.locator('.quick-input-list .monaco-list-row[data-index="0"]');
  await eventually(async () => {
    match(((await best.textContent()) ?? "").replaceAll("\u200b", ""), /prepare.*Bakery\.java:5.*to bake \$\(bread\) at/);
  });
  await best.click();
  await page.locator('.monaco-editor.focused[data-uri$="Bakery.java"]').waitFor();
  await page.locator(".statusbar-item", { hasText: "Ln 5, Col 10" }).waitFor();
});

test("VS Code names the device, which the workspace cannot choose", async () => {
  match((await code.status(/ready|learning/).getAttribute("aria-label")) ?? "", /Device: (cpu|webgpu)/);
});

test("VS Code explains the suggestion", async () => {
  await suggest("ledger.", "rec");
  await code.menu("Explain");
  await code.report(/ledger\.recordPayment/);
});

test("VS Code runs the doctor, on nothing that the workspace names", async () => {
  await code.menu("Run doctor");
  await code.report(/ok\s+settings/);
  await code.report(/ok\s+runtime.*extensions/);
  await code.report(/ok\s+completion/);
  equal(existsSync(`${program}.ran`), false);
});

test("VS Code shows the log", async () => {
  await code.menu("Show log");
  await page.locator(".output-view .view-line", { hasText: /Starting/ }).first().waitFor();
});
