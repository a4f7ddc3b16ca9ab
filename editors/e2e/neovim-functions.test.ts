/** Types whole functions with autopairs and TypeScript's own menu, and accepts only suggestions that are right. */
import { equal, match, ok } from "node:assert/strict";
import { join } from "node:path";
import { suite, test } from "node:test";

import { eventually } from "./eventually.ts";
import { Draft } from "./neovim-draft.ts";
import { AUTOPAIRS, launch } from "./neovim.ts";
import { repository } from "./project.ts";

const TYPESCRIPT_MENU = `
  vim.o.autocomplete = true
  vim.o.complete = "o"
  -- The menu may cover the status line, which the tests read.
  vim.o.winbar, vim.o.pumheight = vim.o.statusline, 5
  vim.o.completeopt = "menuone,noselect"
  vim.keymap.set("i", "<Tab>", "pumvisible() ? '<C-y>' : '<Tab>'", { expr = true, replace_keycodes = false })
  vim.lsp.config("typescript", {
    cmd = { ${JSON.stringify(join(repository, "editors/node_modules/.bin/tsc"))}, "--lsp", "--stdio" },
    filetypes = { "typescript" },
    root_markers = { "tsconfig.json" },
    on_attach = function(client, buffer) vim.lsp.completion.enable(true, client.id, buffer) end,
  })
  vim.lsp.enable("typescript")`;

const BODY = [
  "if (parts[0] === '') {",
  "  parts.shift();",
  "}",
  "const names = parts.map((part) => part.split('?')[0]);",
  "names.forEach((name, index) => {",
  "  console.log(name, parts.slice(index + 1).join('/'));",
  "});",
  "return names.concat(['a']);",
];

/** What a user types for BODY. The plugin has put each closing line below, so they move down to it. */
const KEYSTROKES = BODY.map((line) => line.trim()).flatMap((line, row) => {
  if (line.startsWith("}")) return [{ keys: "<C-o>j<End>", text: line.replace(/^[})]+/, "") }];
  return [{ keys: row === 0 ? "" : "<CR>", text: line }];
});

await suite("Neovim with autopairs and TypeScript's menu", () => {
  const { project, nvim } = launch({ lua: `${AUTOPAIRS}\n${TYPESCRIPT_MENU}` });
  project.write("project/tsconfig.json", '{ "compilerOptions": { "module": "preserve" } }');
  project.write("project/errors.ts", "export class NotFoundError extends Error {}\n");

  async function open(body: string[]): Promise<Draft> {
    const draft = await new Draft(nvim, project, body).open();
    await eventually(() => {
      equal(nvim.evaluate("#vim.lsp.get_clients({ bufnr = 0 })"), 2);
    });
    return draft;
  }

  /** Types BODY. `part` gives what `key` would take of a suggestion. Gives how many accepts found the menu open. */
  async function typeBody(key: string, part: (suggestion: string) => string): Promise<number> {
    let underMenu = 0;
    for (const { keys, text } of KEYSTROKES) {
      nvim.input(keys);
      for (let at = 0; at < text.length; ) {
        // Some of each line is typed, so that the menu opens and brackets are closed before the first accept.
        const offered = at > text.indexOf("(") + 1 ? part(await nvim.suggestion()) : "";
        if (offered !== "" && text.startsWith(offered, at)) {
          underMenu += Number(nvim.evaluate("vim.fn.pumvisible()"));
          nvim.input(key);
          at += offered.length;
        } else {
          nvim.input(text.charAt(at++));
        }
      }
    }
    return underMenu;
  }

  test("typing alone gives the function", async () => {
    const draft = await open(BODY);
    nvim.input(KEYSTROKES.map(({ keys, text }) => keys + text).join(""));
    await draft.holds(BODY);
  });

  for (const [how, key, part] of [
    ["lines", "<Tab>", (suggestion: string) => suggestion],
    ["words", "<C-Right>", (suggestion: string) => /^\W*\w*/.exec(suggestion)?.[0] ?? ""],
  ] as const) {
    test(`accepting ${how} gives the same function`, async () => {
      const draft = await open(BODY);
      const underMenu = await typeBody(key, part);
      await draft.holds(BODY);
      ok(underMenu > 0, "the menu was never open at an accept");
    });
  }

  test("`.` repeats an accept that was made under the menu", async () => {
    const line = "throw new RangeError(parts.join(', '));";
    const draft = await open([line]);
    await draft.offers("throw new Ran", line.slice("throw new Ran".length));
    await nvim.shows(/ RangeError +Variable/);
    await draft.offers("g", line.slice("throw new Rang".length));
    equal(nvim.evaluate("vim.fn.pumvisible()"), 1);
    nvim.input("<Tab><Esc>:put ='  '<CR>.");
    await draft.holds([line, line]);
  });

  test("Tab leaves a selected entry to the menu, which adds its import", async () => {
    const draft = await open(["throw new NotFoundError();"]);
    await draft.offers("throw new NotFou", "ndError");
    await nvim.shows(/NotFoundError +Class/);
    nvim.input("<C-n><Tab>");
    await eventually(() => {
      const lines = nvim.evaluate("vim.fn.getline(1, '$')") as string[];
      match(lines.join("\n"), /^import \{ NotFoundError \} from [^]* {2}throw new NotFoundError\n\}$/);
    });
  });
});
