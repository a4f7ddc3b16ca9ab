/** What the Neovim plugin says of itself is true. */
import { deepEqual, doesNotMatch, equal, match, notEqual, ok } from "node:assert/strict";
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { suite, test } from "node:test";
import { gunzipSync } from "node:zlib";

import { ATTEMPT_MS, eventually } from "./eventually.ts";
import { Draft } from "./neovim-draft.ts";
import { launch, type Neovim } from "./neovim.ts";
import { crashServer } from "./processes.ts";
import { LINE, methodsWith } from "./project.ts";

/** Keeps messages in a list, where no line wrap or later message can hide them. */
const KEEP_MESSAGES = "_G.messages = {} vim.notify = function(text) table.insert(messages, text) end";

/** Runs `:Attune`, and waits for a message. */
async function says(nvim: Neovim, subcommand: string, pattern: RegExp): Promise<string> {
  nvim.input(`<C-\\><C-n>:lua messages = {}<CR>:Attune ${subcommand}<CR>`);
  return eventually(() => {
    const messages = (nvim.evaluate("messages") as string[]).join("\n");
    match(messages, pattern);
    return messages;
  });
}

async function visit(nvim: Neovim, file: string, status: string): Promise<void> {
  await nvim.command(`silent only | edit! ${file}`);
  await nvim.shows(new RegExp(`^${basename(file)}:\\d+ mode=n attune: ${status} *$`, "m"));
}

/** The report of `:checkhealth attune`, which is closed again. */
async function health(nvim: Neovim): Promise<string> {
  nvim.input("<C-\\><C-n>:checkhealth attune<CR>");
  await eventually(() => {
    equal(nvim.evaluate("vim.bo.filetype"), "checkhealth");
  });
  const lines = nvim.evaluate("vim.fn.getline(1, '$')") as string[];
  nvim.input(":bwipeout<CR>");
  return lines.join("\n");
}

await suite("Neovim under a config file that switches things off", () => {
  const config = 'enabled = false\ndisabled_languages = ["python"]\n';
  const { project, nvim } = launch({ lua: KEEP_MESSAGES, config });
  const python = project.write("project/main.py", "# TODO: count the parts\n");
  const java = project.newFile();

  test("a pause shows, is given as the cause, and ends with one toggle", async () => {
    await visit(nvim, java, "paused");
    for (const subcommand of ["explain", "scaffold", "summary", "search count the parts"]) {
      await says(nvim, subcommand, /paused/i);
    }
    await says(nvim, "toggle", /^attune: resumed$/m);
    await visit(nvim, java, "(ready|learning)");
  });

  test("a language stays off when another is switched off", async () => {
    await visit(nvim, python, "off");
    await says(nvim, "toggle-filetype", /python is off in the config file/);
    await visit(nvim, java, "(ready|learning)");
    await says(nvim, "toggle-filetype", /off for java/);
    await visit(nvim, python, "off");
    await visit(nvim, java, "off");
    match(await health(nvim), /:Attune toggle-filetype[^]*WARNING Off: suggesting +in .*java/);
    await says(nvim, "toggle-filetype", /on for java$/m);
  });

  test("the status follows a change of filetype", async () => {
    await visit(nvim, project.write("project/script", "pass\n"), "(ready|learning)");
    await nvim.command("set filetype=python");
    await nvim.shows(/^script:1 mode=n attune: off *$/m);
  });

  test("a secret file shows in the status line and the health check", async () => {
    await visit(nvim, project.write("project/.env", "COLOUR=blue\n"), "off \\(secrets\\)");
    const report = await health(nvim);
    match(report, /attune in \.env.*\n.*WARNING .*secret/);
    doesNotMatch(report, /ERROR/);
  });

  test("an edit that makes a file too large shows in the status line", async () => {
    await visit(nvim, project.write("project/notes.txt", "\n"), "(ready|learning)");
    await nvim.command("call setline(1, repeat([repeat('word ', 200)], 9000))");
    await nvim.shows(/attune: off \(too large\)/);
    await nvim.command("bwipeout!");
  });

  test("a buffer that is no file says so, and still gives the counts", async () => {
    await nvim.command("enew");
    await nvim.shows(/attune: off \(not a file\)/);
    await says(nvim, "explain", /not a file.*:write/);
    await says(nvim, "statistics", /suggestions shown/);
  });
});

await suite("Neovim under a config file with a wrong key", () => {
  const { project, nvim } = launch({ lua: KEEP_MESSAGES, config: "min_confidenc = 0.3\nenabled = false\n" });

  test("it is named, and the other settings apply", async () => {
    await visit(nvim, project.newFile(), "paused");
    await eventually(() => {
      match((nvim.evaluate("messages") as string[]).join("\n"), /min_confidenc\b/);
    });
  });
});

await suite("Neovim reports", () => {
  const { project, nvim } = launch({ lua: KEEP_MESSAGES, options: "settings = { max_lines = 3 }" });

  function counts(): { shown: number; accepted: number; charactersSaved: number } {
    const request = "require('attune.server').client():request_sync('attune/statistics', nil, 60000)";
    return nvim.evaluate(`${request}.result.sinceStart`) as ReturnType<typeof counts>;
  }

  test("an accept counts once with all its lines, however it is repeated", async () => {
    const draft = await new Draft(nvim, project, ["if (parts.length > 1) {", "  parts.shift();", "}"]).open();
    const rest = "ngth > 1) {\n    parts.shift();\n  }";
    await draft.offers("<Esc>qaAif (parts.le", rest);
    const before = counts();
    ok(before.shown > 0);
    nvim.input("<Tab><Esc>qu<C-r>u<C-r>u<C-r>:put ='  '<CR>.:put ='  '<CR>@a");
    equal(nvim.evaluate("vim.fn.searchcount({ pattern = 'shift' }).total"), 8);
    deepEqual(counts(), { shown: before.shown, accepted: 1, charactersSaved: rest.length });
  });

  test("typing past a dismissed suggestion brings new ones", async () => {
    const draft = await new Draft(nvim, project, ["const joined = parts.join('/');"]).open();
    await draft.offers("const joi", "ned = ");
    nvim.input("<C-]>");
    equal(await nvim.suggestion(), "");
    await draft.offers("nt = parts.j", "oin(");
  });

  test("an accept that is undone is not offered again", async () => {
    const draft = await new Draft(nvim, project, ["parts.unshift('.', '..');"]).open();
    await draft.offers("parts.uns", "hift('.', '..');");
    nvim.input("<Tab><Esc>uA");
    equal(await nvim.suggestion(), "");
    await draft.holds(["parts.uns"]);
  });

  test("asking again follows a file that has changed on disk", async () => {
    const rest = (crates: number) => ` ${String(crates)});`;
    await nvim.edit(project.write("project/Market.java", "void coupon() {\n    scales.weigh(crates,\n}\n"), 2);
    for (const crates of [17, 29]) {
      project.write("project/Scales.java", methodsWith(`scales.weigh(crates,${rest(crates)}`));
      await eventually(async () => {
        nvim.input("<Esc>A");
        equal(await nvim.suggestion(), rest(crates));
      });
    }
  });

  for (const [how, keys] of [
    ["from Insert mode", "<Cmd>Attune explain<CR>"],
    ["after leaving Insert mode", "<Esc>:Attune explain<CR>"],
  ] as const) {
    test(`Explain explains the alternative on screen, ${how}`, async () => {
      await eventually(async () => {
        await nvim.edit(project.newFile("ledger.rec"));
        await nvim.showsLine(LINE);
        nvim.press("M-]");
        await nvim.shows(/\(2\/\d\)/, ATTEMPT_MS);
      });
      const alternative = nvim.line().replace(/ *\(2\/\d\)$/, "");
      notEqual(alternative, LINE);
      nvim.input(keys);
      await nvim.shows(/^\[Scratch\]/m);
      const report = nvim.evaluate("vim.fn.getline(1, '$')") as string[];
      equal(report[0]?.trim(), alternative);
      match(report.join("\n"), /Each figure is the probability/);
      deepEqual(report.filter((line) => line.length > 80), []);
    });
  }

  test("the current buffer is recorded, not the last one opened", async () => {
    const [first, second] = [project.newFile("// first"), project.newFile("// second")];
    await visit(nvim, first, "(ready|learning)");
    await visit(nvim, second, "(ready|learning)");
    nvim.input("<C-^>");
    await says(nvim, "record", new RegExp(`recording .*${basename(first)}`));
    nvim.input("ix");
    const message = await says(nvim, "record", /the recording is in/);
    const trace = gunzipSync(readFileSync(message.replace(/[^]*the recording is in /, "")));
    match(trace.toString(), /\/\/ first/);
  });

  test("after five crashes every command gives the cause and the way out", async () => {
    const file = project.newFile();
    for (let crash = 0; crash < 5; crash++) {
      await nvim.edit(file);
      crashServer(nvim.pid);
      await nvim.shows(/attune: fault/);
    }
    const cause = /crashed 5 times.*:Attune restart/;
    for (const subcommand of ["explain", "record", "scaffold", "search a b", "statistics", "summary"]) {
      await says(nvim, subcommand, cause);
    }
    match(await health(nvim), cause);
    await nvim.command("Attune restart");
    await nvim.edit(file);
  });
});
