/** What the status item, its menu and the commands say is true, whatever state the server is in. */
import { deepEqual, doesNotMatch, equal, match } from "node:assert/strict";
import { chmodSync, globSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";

import { ATTEMPT_MS, eventually } from "./eventually.ts";
import { crashServer, servers } from "./processes.ts";
import { binary, LINE, methodsWith, PATIENT, Project } from "./project.ts";
import { KEYS, launch } from "./vscode.ts";

const project = new Project(`min_confidenc = 0.3\nenabled = false\ndisabled_languages = ["python"]\n${PATIENT}`);
const python = project.write("project/till.py", "total = 0\n");
const typescript = project.write("project/till.ts", "// TODO: add up the coins\n");
const FROM_PROJECT = "press.squeeze(harvest, 40);";
project.write("project/Press.java", methodsWith(FROM_PROJECT));

// The server, unless a file beside this script asks for a failure.
const program = project.write("program", `#!/bin/sh
if [ -e "$0.fails" ]; then echo "the disk is full" >&2; exit 3; fi
exec "${binary}" "$@"
`);
chmodSync(program, 0o755);
// code-server counts as a remote machine, so a path belongs in that machine's settings.
project.write("code/Machine/settings.json", JSON.stringify({ "attune.path": program }));

const code = await launch(project);

/** Waits until the status item's label and tooltip match. */
async function says(label: RegExp, tooltip = /./): Promise<void> {
  await eventually(async () => {
    match((await code.status(label).getAttribute("aria-label")) ?? "", tooltip);
  });
}

async function doctorSays(finding: RegExp): Promise<void> {
  await code.menu("Run doctor");
  await code.report(finding);
  await code.closeReport();
}

const ON = /ready|learning|idle/;

/** Asks for a suggestion until the line reads so. */
async function asksFor(line: string): Promise<void> {
  await eventually(async () => {
    await code.press(KEYS.ASK);
    await eventually(async () => {
      equal(await code.ghostLine(), line);
    }, ATTEMPT_MS);
  });
}

async function suggests(): Promise<void> {
  await code.open(project.newFile("ledger.rec"));
  await says(/ready|learning/);
  await asksFor(LINE);
}

test("a wrong key in the config file is named, and the other settings apply", async () => {
  await code.notice(/min_confidenc\b/);
  await code.open(typescript, 1);
  await says(/paused/);
});

test("the doctor and the commands say that attune is paused, and the menu resumes it", async () => {
  await code.open(typescript, 1);
  await says(/paused/, /paused/i);
  await doctorSays(/This\sdocument:.*paused/);
  for (const command of ["attune: Write a Scaffold", "attune: Explain"]) {
    await code.run(command);
    doesNotMatch(await code.notice(/paused/i), /secrets/);
  }
  await code.run("attune: Search Code by Description");
  await code.page.getByPlaceholder("What does the code do?").fill("add up coins");
  await code.page.locator(".quick-input-list .monaco-list-row", { hasText: /paused/i }).waitFor();
  await code.press("Escape");

  await code.menu("Resume");
  await says(ON);
  await code.menu("Pause");
  await says(/paused/);
  await code.menu("Resume");
  await suggests();
});

test("a language that is turned off adds to those of the config file", async () => {
  await code.open(typescript, 1);
  await code.menu("Turn off for typescript");
  await says(/off/, /language is turned off/);
  await code.open(python, 1);
  await says(/off/, /python/);
  await code.menu("Turn on for python");
  await code.notice(/config/);

  await code.open(typescript, 1);
  await says(/off/, /language is turned off/);
  await code.menu("Turn on for typescript");
  await says(ON);
});

test("turning JavaScript off leaves TSX on", async () => {
  await code.open(project.write("project/till.js", "\n"), 1);
  await code.menu("Turn off for javascript");
  await says(/off/, /language is turned off/);
  const line = "let coins = purse.count(7);";
  await code.open(project.write("project/purse.tsx", `${`{\n  ${line}\n}\n`.repeat(5)}let coins\n`), 16);
  await says(/ready|learning/);
  await code.page.keyboard.type(" =");
  await code.showsGhostLine(line);
});

test("asking again follows a file that has changed on disk", async () => {
  const line = (crates: number) => `scales.weigh(crates, ${String(crates)});`;
  await code.open(project.write("project/Market.java", "void coupon() {\n    scales.weigh(crates,\n}\n"), 2);
  for (const crates of [17, 29]) {
    project.write("project/Scales.java", methodsWith(line(crates)));
    await asksFor(line(crates));
  }
});

test("the status item and the doctor say that a file of secrets gets nothing", async () => {
  await code.open(project.write("project/.env", "PORT=80\n"), 1);
  await says(/off/, /secret/);
  await doctorSays(/This\sdocument:.*secret/);
});

test("the active document is the one recorded", async () => {
  const first = project.write("project/first.txt", "apples\n");
  await code.open(first, 1);
  await code.open(project.write("project/second.txt", "pears\n"), 1);
  await code.open(first, 1);
  await code.run("attune: Start or Stop Recording");
  await code.notice(/ecording/);
  await code.page.keyboard.type("!");
  await code.run("attune: Start or Stop Recording");
  await eventually(() => {
    const traces = globSync(join(project.home, "data/traces/*")).map((path) => gunzipSync(readFileSync(path)).toString());
    const recorded = traces.map((trace) => JSON.parse(trace) as { file: string; txns: unknown[] });
    deepEqual(recorded.map(({ file, txns }) => [file, txns.length]), [["first.txt", 1]]);
  });
});

test("a notebook's cell is completed from the other cells and from the project", async () => {
  const cell = (source: string) => ({ cell_type: "code", source, metadata: { vscode: { languageId: "java" } }, outputs: [] });
  const line = "harvest = orchard.gather(baskets, 17);";
  const cells = [cell(methodsWith(line).trim()), cell("harvest")];
  const notebook = { cells, metadata: { language_info: { name: "java" } }, nbformat: 4, nbformat_minor: 2 };
  await code.find(project.write("project/orchard.ipynb", JSON.stringify(notebook)));
  await code.page.locator(".notebookOverlay .view-line", { hasText: /^harvest$/ }).click();
  await code.press("End");
  await says(/ready|learning/);
  await code.page.keyboard.type(" =");
  await code.showsGhostLine(line);
  await code.press("Tab", "Enter");
  await code.page.keyboard.type("press.");
  await code.showsGhostLine(FROM_PROJECT);
  await code.press("Tab");
  await code.saves(() => {
    const saved = JSON.parse(readFileSync(join(project.folder, "orchard.ipynb"), "utf8")) as { cells: { source: string[] }[] };
    deepEqual(saved.cells[1]?.source, [`${line}\n`, FROM_PROJECT]);
  });
});

test("a crashed server is restarted four times, and then every command says why it is not", async () => {
  await suggests();
  for (let crashes = 1; crashes < 5; crashes++) {
    const crashed = crashServer(code.pid);
    await eventually(() => {
      deepEqual(servers(code.pid).map((id) => id !== crashed), [true]);
    });
    await says(/ready|learning/);
  }
  crashServer(code.pid);
  await says(/stopped/, /crashed five times.*SIGKILL/);
  await code.notice(/crashed five times/);
  for (const command of ["Write a Scaffold", "Draft a Doc", "Show Statistics", "Start or Stop Recording", "Explain", "Search Code"]) {
    await code.run(`attune: ${command}`);
    await code.notice(/crashed five times/);
  }
  equal(servers(code.pid).length, 0);
  await code.menu("Restart server");
  await suggests();
});

test("a server that fails to start shows its cause", async () => {
  project.write("program.fails", "");
  await code.menu("Restart server");
  await code.notice(/did not start.*code 3.*the disk is full/);
  await says(/stopped/, /the disk is full/);

  rmSync(program);
  await code.menu("Restart server");
  await code.notice(/did not start.*ENOENT.*attune\.path/);
});
