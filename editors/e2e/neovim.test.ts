import { equal, notEqual } from "node:assert/strict";
import { after, suite, test } from "node:test";

import { ATTEMPT_MS, eventually } from "./eventually.ts";
import { Neovim } from "./neovim.ts";
import { crashServer, servers } from "./processes.ts";
import { LINE, PATIENT, Project, saved } from "./project.ts";

function launch(options = "") {
  const project = new Project(PATIENT);
  const nvim = new Neovim(project, options);
  after(() => {
    nvim.close();
    project.remove();
  });
  return { project, nvim };
}

await suite("Neovim with ghost text", () => {
  const { project, nvim } = launch();

  /** Types into a new file, and waits for the ghost text. Gives what saves the file and checks its line. */
  async function suggest(typed: string, lead = "") {
    const file = project.newFile();
    await nvim.edit(file);
    nvim.type(typed);
    await nvim.showsLine(lead + LINE);
    return async (line: string) => {
      await nvim.command("write");
      await saved(file, line);
    };
  }

  test("accepts the line", async () => {
    const check = await suggest("ledger.rec");
    nvim.press("Tab");
    await check(LINE);
  });

  test("accepts inside auto-closed brackets", async () => {
    await nvim.command("inoremap ( ()<Left>");
    const check = await suggest("ledger.recordPayment(");
    nvim.type("\t // paid");
    await check(`${LINE} // paid`);
    await nvim.command("iunmap (");
  });

  test("accepts after characters of several bytes", async () => {
    const check = await suggest("/* μ😀 */ ledger.recordPayment(cus", "/* μ😀 */ ");
    nvim.press("Tab");
    await check(`/* μ😀 */ ${LINE}`);
  });

  test("accepts word by word", async () => {
    const check = await suggest("ledger.rec");
    nvim.press("C-Right", "C-Right");
    await check("ledger.recordPayment(customer");
  });

  test("accepts in the same burst as typing along", async () => {
    const check = await suggest("ledger.rec");
    nvim.type("ordPayment(cu\t");
    await check(LINE);
  });

  test("gives Tab its own mapping back once the typing differs", async () => {
    await nvim.command("autocmd BufRead * ++once inoremap <buffer> <Tab> MINE");
    const check = await suggest("ledger.rec");
    nvim.type("Z\t");
    await check("ledger.recZMINE");
  });

  test("cycles to an alternative and accepts it", async () => {
    const check = await eventually(async () => {
      const attempt = await suggest("ledger.rec");
      nvim.press("M-]");
      await nvim.shows(/\(2\/\d\)/, ATTEMPT_MS);
      return attempt;
    });
    const alternative = nvim.line().replace(/ *\(2\/\d\)$/, "");
    notEqual(alternative, LINE);
    nvim.press("Tab");
    await check(alternative);
  });

  test("dismisses", async () => {
    const check = await suggest("ledger.rec");
    nvim.press("C-]");
    await nvim.showsLine("ledger.rec");
    await check("ledger.rec");
  });

  test("takes the ghost text away at CTRL-C", async () => {
    await suggest("ledger.rec");
    nvim.press("C-c");
    await nvim.showsLine("ledger.rec");
  });

  test("counts what was accepted, with one server for all buffers", async () => {
    await nvim.command("Attune statistics");
    await nvim.shows(/[1-9]\d* suggestions shown, [1-9]\d* accepted/);
    equal(servers(nvim.pid).length, 1);
  });

  test("explains", async () => {
    await nvim.edit(project.newFile("ledger.rec"));
    nvim.press("C-o");
    nvim.type(":Attune explain\r");
    await nvim.shows(/^\[Scratch\]/m);
  });

  for (const [command, label] of [["toggle", "paused"], ["toggle-filetype", "off"]] as const) {
    test(`:Attune ${command} reaches the server`, async () => {
      await nvim.edit(project.newFile());
      await nvim.command(`Attune ${command}`);
      await nvim.shows(new RegExp(`mode=n attune: ${label}`));
      await nvim.command("Attune explain");
      await nvim.shows(/gets no completions/);
      await nvim.command(`Attune ${command}`);
      await suggest("ledger.rec");
    });
  }

  test("starts the server again after a crash", async () => {
    crashServer(nvim.pid);
    await nvim.shows(/attune: fault/);
    const check = await suggest("ledger.rec");
    nvim.press("Tab");
    await check(LINE);
  });

  test("has help and a health check", async () => {
    await nvim.command("help attune-keys");
    await nvim.shows(/attune\.txt:\d+/);
    await nvim.command("checkhealth attune");
    await nvim.shows(/OK completion/);
  });
});

await suite("Neovim with a menu", () => {
  const { project, nvim } = launch('display = "menu"');

  test("accepts the line", async () => {
    const file = await eventually(async () => {
      const attempt = project.newFile("ledger");
      await nvim.edit(attempt);
      nvim.type(".");
      await nvim.offersFirst(LINE.slice("ledger.".length));
      return attempt;
    });
    nvim.press("C-n", "C-y");
    await nvim.command("write");
    await saved(file, LINE);
  });
});
