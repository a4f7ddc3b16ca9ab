import { equal, notEqual } from "node:assert/strict";
import { suite, test } from "node:test";

import { ATTEMPT_MS, eventually } from "./eventually.ts";
import { launch } from "./neovim.ts";
import { crashServer, servers } from "./processes.ts";
import { LINE, saved } from "./project.ts";
import { BAKERY, BLOCK, QUERY, Shop, TODO } from "./shop.ts";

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

  for (const [command, label, cause] of [
    ["toggle", "paused", "paused"],
    ["toggle-filetype", "off", "language"],
  ] as const) {
    test(`:Attune ${command} reaches the server`, async () => {
      await nvim.edit(project.newFile());
      await nvim.command(`Attune ${command}`);
      await nvim.shows(new RegExp(`mode=n attune: ${label}`));
      const reason = "require('attune.document').status(vim.fn.bufnr()).reason";
      equal(nvim.evaluate(reason), cause);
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
    await nvim.shows(/OK The model's device: (cpu|webgpu|cuda)[^]*OK completion/);
  });
});

await suite("Neovim beyond one line", () => {
  const { project, nvim } = launch({ options: "settings = { max_lines = 4 }" });
  project.write("project/100% #1/Bakery.java", BAKERY);

  /** Types the start of BLOCK into a new file, and waits until all of it shows. */
  async function suggestBlock(): Promise<Shop> {
    const shop = new Shop(project, Shop.method("coupon", [""]));
    await nvim.edit(shop.path, Shop.ROW + 1);
    nvim.press("C-o", "z", "z", "End");
    nvim.type("if (ledger.is");
    await showsBlock();
    return shop;
  }

  async function showsBlock(): Promise<void> {
    await nvim.shows(new RegExp(Shop.method("coupon", BLOCK).replace(/[.(){}]/g, "\\$&")));
  }

  test("accepts several lines", async () => {
    const shop = await suggestBlock();
    nvim.type("\t // paid");
    await nvim.command("write");
    await shop.endsWith(Shop.method("coupon", [...BLOCK.slice(0, -1), "} // paid"]));
  });

  test("follows words and typing over the end of a line", async () => {
    const shop = await suggestBlock();
    nvim.type("Open(customer)) {");
    await showsBlock();
    nvim.press("C-Right", "C-Right");
    nvim.type("(cu");
    await nvim.shows(new RegExp(`:${String(Shop.ROW + 2)} mode=i`));
    await nvim.command("write");
    await shop.endsWith(Shop.method("coupon", [...BLOCK.slice(0, 1), "    ledger.charge(cu"]));
  });

  for (const [how, indent, keys] of [
    ["by command, with spaces", "    ", ":Attune scaffold\r"],
    ["by code action, with tabs", "\t", ":lua vim.lsp.buf.code_action({ apply = true })\r"],
  ] as const) {
    test(`writes a scaffold ${how}`, async () => {
      const shop = new Shop(project, TODO, indent);
      await nvim.edit(shop.path, Shop.ROW);
      await nvim.command("setlocal expandtab");
      nvim.type(keys);
      await nvim.shows(/mode=s/);
      nvim.type("typed");
      await nvim.shows(/typed[^]*mode=i/);
      await nvim.command("write");
      await shop.hasScaffold("typed");
      // Or the next scaffold would copy this one, and be sure of every name.
      await nvim.command("undo 0 | write");
      await shop.endsWith(TODO);
    });
  }

  test("inserts no scaffold into a buffer that has changed", async () => {
    const shop = new Shop(project, TODO);
    await nvim.edit(shop.path, Shop.ROW);
    await nvim.command(`lua vim.cmd("Attune scaffold") vim.cmd("normal! A now")`);
    await nvim.shows(/has changed, so nothing was inserted/);
    await nvim.command("write");
    await shop.endsWith(TODO.replace("\n", " now\n"));
  });

  test("drafts a doc comment", async () => {
    const shop = new Shop(project, Shop.method("coupon", BLOCK));
    await nvim.edit(shop.path, Shop.ROW);
    await nvim.command("Attune summary");
    await nvim.shows(/\/\*\* /);
    await nvim.command("write");
    await shop.hasSummary();
  });

  test("searches into the quickfix list", async () => {
    await nvim.command(`Attune search ${QUERY} | "%`);
    await nvim.shows(/^100% #1\/Bakery\.java\|5 col 10\| prepare: Heats the oven to bake \$\(bread\) at 100%/m);
    nvim.press("Enter");
    await nvim.shows(/^Bakery\.java:5 mode=n/m);
  });
});

await suite("Neovim with a menu", () => {
  const { project, nvim } = launch({ options: 'display = "menu"' });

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
