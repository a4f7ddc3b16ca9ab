/** After an accept, the text and the cursor are as if the user had typed it. An `@` is typed to show the cursor. */
import { deepEqual, equal } from "node:assert/strict";
import { suite, test } from "node:test";

import { Draft } from "./neovim-draft.ts";
import { AUTOPAIRS, launch } from "./neovim.ts";

const IF = ["if (parts[0] === '') {", "  parts.shift();", "}"];
const EXPECT = "expect(parts).toStrictEqual(['a']);";
const CALLBACK = ["parts.forEach((part) => {", "  report(part, 'é…');", "});"];
/** Goes to a new line below, and leaves what `.` repeats as it is. */
const NEW_LINE = ":put ='  '<CR>";

await suite("Neovim accepts a line with autopairs", () => {
  const { project, nvim } = launch({ lua: AUTOPAIRS });
  const open = (body: string[]) => new Draft(nvim, project, body).open();

  test("a closer that is typed afterwards steps over its twin", async () => {
    const line = "route('/', offset(':') + 4);";
    const draft = await open([line]);
    await draft.offers("route('/', offset(':", "') + 4");
    nvim.input("<C-Right>);@");
    await draft.holds([`${line}@`]);
  });

  test("a block that it opens is closed", async () => {
    const draft = await open(IF);
    await draft.offers("if (parts[0]", " === '') {");
    nvim.input("<Tab><CR>@");
    await draft.holds(["if (parts[0] === '') {", "  @", "}"]);
  });

  test("all brackets that it leaves open are closed, with the cursor inside", async () => {
    const draft = await open(["assume(parts).includesAll([", "  'a',", "]);"]);
    await draft.offers("assume(", "parts).includesAll([");
    nvim.input("<Tab>@");
    await draft.holds(["assume(parts).includesAll([@])"]);
  });

  test("a closer that it does not reach stays after the cursor", async () => {
    const draft = await open(CALLBACK);
    await draft.offers("parts.", "forEach((part) => {");
    nvim.input("forEach((pa<Tab>@");
    await draft.holds(["parts.forEach((part) => {@})"]);
  });

  test("the cursor ends after the last closer", async () => {
    const line = "verify(parts).toContain(['a'])";
    const draft = await open([line]);
    await draft.offers("verify(", "parts).toContain(['a'])");
    nvim.input("<Tab><CR>@");
    await draft.holds([line, "@"]);
  });

  test("words step over closers, and close what they open", async () => {
    const draft = await open([EXPECT]);
    await draft.offers("expect(p", "arts).toStrictEqual(['a']);");
    await draft.offers("<C-Right>", ").toStrictEqual");
    await draft.offers("<C-Right>", "(['a']);");
    nvim.input("<C-Right>@");
    await draft.holds(["expect(parts).toStrictEqual(['a@'])"]);
  });

  for (const [what, typed, rest] of [
    ["a bracket in a string", "const pie", "ces = parts[0].split('(');"],
    ["an apostrophe in prose", "// Keep (Ma", "ry's copy)"],
  ] as const) {
    test(`${what} opens nothing`, async () => {
      const draft = await open([typed + rest]);
      await draft.offers(typed, rest);
      nvim.input("<Tab>@");
      await draft.holds([`${typed}${rest}@`]);
    });
  }

  test("nothing is closed where the plugin is switched off", async () => {
    const draft = await open(IF);
    await draft.offers("<Cmd>let b:no_autopairs = 1<CR>if (par", "ts[0] === '') {");
    nvim.input("<Tab>@");
    await draft.holds(["if (parts[0] === '') {@"]);
  });

  test("it is one undo step", async () => {
    const draft = await open(IF);
    await draft.offers("if (par", "ts[0] === '') {");
    nvim.input("<Tab>typed<Esc>u");
    equal(nvim.evaluate("vim.fn.getline('.')"), "  if (parts[0] === '') {}");
    nvim.input("u");
    await draft.holds(["if (par)"]);
  });

  test("`.` repeats it", async () => {
    const draft = await open([EXPECT]);
    await draft.offers("expect(p", "arts).toStrictEqual(['a']);");
    nvim.input(`<Tab>@<Esc>${NEW_LINE}.`);
    await draft.holds([`${EXPECT}@`, `${EXPECT}@`]);
  });

  test("a macro repeats it", async () => {
    const draft = await open([EXPECT]);
    await draft.offers("<Esc>qaAexpect(p", "arts).toStrictEqual(['a']);");
    nvim.input(`<C-Right><C-Right><C-Right><Tab>@<Esc>q${NEW_LINE}@a`);
    await draft.holds([`${EXPECT}@`, `${EXPECT}@`]);
  });
});

await suite("Neovim accepts several lines with autopairs", () => {
  const { project, nvim } = launch({ lua: AUTOPAIRS, options: "settings = { max_lines = 3 }" });
  const open = (body: string[]) => new Draft(nvim, project, body).open();
  const CALLBACK_REST = "forEach((part) => {\n    report(part, 'é…');\n  });";

  test("closers that were added while typing along are shown and inserted once", async () => {
    const draft = await open(CALLBACK);
    await draft.offers("parts.", CALLBACK_REST);
    await draft.offers("forEach((part) => {", "\n");
    await nvim.shows(/coupon.*\n {2}parts\.forEach\(\(part\) => \{ *\n {4}report.*\n {2}\}\);\n\}/);
    nvim.input("<Tab>@");
    await draft.holds([...CALLBACK.slice(0, 2), "});@"]);
  });

  test("a closer that Enter has moved down is not doubled", async () => {
    const draft = await open(CALLBACK);
    await draft.offers("parts.", CALLBACK_REST);
    await draft.offers("forEach((part) => {<CR>rep", "ort(part, 'é…');");
    nvim.input("<Tab>@");
    await draft.holds(["parts.forEach((part) => {", "  report(part, 'é…');@", "})"]);
  });

  test("a word that enters a block leaves the closers on a line of their own", async () => {
    const draft = await open(CALLBACK);
    await draft.offers("parts.", CALLBACK_REST);
    nvim.input("<C-Right><C-Right><C-Right><C-Right>@");
    await draft.holds(["parts.forEach((part) => {", "  report@", "})"]);
  });

  test("such a word is one undo step, and `.` repeats it", async () => {
    const draft = await open(IF);
    await draft.offers("if", " (parts[0] === '') {\n    parts.shift();");
    nvim.input(" (parts[0] === '') {<C-Right><Esc>u");
    deepEqual(nvim.evaluate("vim.fn.getline('.', '$')"), ["  if (parts[0] === '') {}", "}"]);
    nvim.input(":call setline('.', '  ')<CR>.");
    await draft.holds(["if (parts[0] === '') {", "  parts", "}"]);
  });
});

await suite("Neovim accepts without autopairs", () => {
  const { project, nvim } = launch({ options: "settings = { max_lines = 3 }" });
  const open = (body: string[], ending?: "lua") => new Draft(nvim, project, body, ending).open();

  /** Accepts `if (parts[0] === '') {` word by word, after a command, and checks the line. */
  async function openBlock(command: string, expected: string): Promise<void> {
    const draft = await open(IF);
    await draft.offers(`if (parts[0] === ''<Cmd>${command.replaceAll("<", "<lt>")}<CR>`, ") {");
    nvim.input("<C-Right>@");
    await draft.holds([`if (parts[0] === '') ${expected}`]);
  }

  test("no closer is added", () => openBlock("", "{@"));
  test("a mapping that closes nothing is not run", () => openBlock("inoremap <buffer> { BOOM", "{@"));
  test("a plain mapping that closes is followed", () => openBlock("inoremap <buffer> { {}<Left>", "{@}"));
  test("a plugin that works through a call is followed", () => {
    const mappings = ["{ <C-r>=printf('%c%c', 123, 125)<CR><Left>", "} <Right>"];
    return openBlock(mappings.map((mapping) => `inoremap <buffer> ${mapping}`).join("|"), "{@}");
  });

  test("the text runs no mapping or abbreviation, when accepted, repeated or played", async () => {
    const line = 'report(parts); // teh <Esc>\tjk … \\n';
    const draft = await open([line]);
    const traps = ["iabbrev <buffer> teh BOOM", "inoremap <buffer> jk BOOM", "inoremap <buffer> ; BOOM"];
    await draft.offers(`<Esc>:${traps.join(" | ").replaceAll("<", "<lt>")}<CR>qaArepo`, line.slice("repo".length));
    nvim.input(`<Tab><Esc>q${NEW_LINE}.${NEW_LINE}@a`);
    await draft.holds([line, line, line]);
  });

  test("a macro keeps a Tab that accepted nothing, and drops a dismissal", async () => {
    const draft = await open([EXPECT]);
    await draft.offers("<Esc>qaAexpe", "ct(parts)");
    nvim.input(`<C-]><Tab>@<Esc>q${NEW_LINE}@a`);
    await draft.holds(["expe  @", "expe  @"]);
  });

  test("later lines get no second indent or comment leader", async () => {
    const lines = ["// Empty parts come from a doubled slash,", "// and mean nothing to the router.", "parts.shift();"];
    const draft = await open(lines);
    await draft.offers("<Esc>qaA// Empty pa", "rts come from a doubled slash,\n  // and mean");
    nvim.input(`<Tab><Esc>q${NEW_LINE}.${NEW_LINE}@a`);
    await draft.holds([...lines, ...lines, ...lines]);
  });

  test("a line moves to its indent as it does when typed", async () => {
    const draft = await open(["repeat", "  parts:pop()", "until parts:is_empty()"], "lua");
    await draft.offers("repeat<CR>parts:pop()<CR>unt", "il parts:is_empty()");
    nvim.input("<C-Right>@");
    await draft.holds(["repeat", "  parts:pop()", "until@"]);
  });
});

await suite("Neovim accepts from its menu with autopairs", () => {
  const { project, nvim } = launch({ lua: AUTOPAIRS, options: 'display = "menu"' });

  for (const [what, body, typed, keys, expected] of [
    ["no closer is doubled", [EXPECT], "expect(pa", "<C-y>@", `${EXPECT}@`],
    ["no closer is doubled by typing on", [EXPECT], "expect(pa", " @", `${EXPECT} @`],
    ["a block that it opens is closed", IF, "if (pa", "<C-y>@", "if (parts[0] === '') {@}"],
  ] as const) {
    test(what, async () => {
      const draft = await new Draft(nvim, project, [...body]).open();
      nvim.input(`${typed}<C-x><C-o>`);
      await nvim.shows(/ parts.* Text/);
      nvim.input(`<C-n>${keys}`);
      await draft.holds([expected]);
    });
  }
});
