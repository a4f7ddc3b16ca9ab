/** A file in which the same lines stand five times, so that they are near-certain when they are typed once more. */
import { equal, ok } from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";

import { eventually } from "./eventually.ts";
import type { Neovim } from "./neovim.ts";
import { NAMES, type Project } from "./project.ts";

const LANGUAGES = {
  ts: { head: (name: string) => `export function ${name}(parts: string[]) {\n`, indent: "  ", foot: "}\n" },
  lua: { head: (name: string) => `function ${name}(parts)\n`, indent: "  ", foot: "end\n" },
};

export class Draft {
  private static count = 0;
  private readonly path: string;
  private readonly head: string;
  private readonly language: (typeof LANGUAGES)["ts"];

  /** `body` and all other lines here are those of a function, without its indent. */
  constructor(
    private readonly nvim: Neovim,
    project: Project,
    body: string[],
    ending: keyof typeof LANGUAGES = "ts",
  ) {
    this.language = LANGUAGES[ending];
    const { head, foot } = this.language;
    const examples = NAMES.map((name) => head(name) + this.indented(body) + foot);
    this.head = examples.join("") + head("coupon");
    const file = `project/draft${String(++Draft.count)}.${ending}`;
    this.path = project.write(file, this.head + this.indented([""]) + foot);
  }

  private indented(lines: string[]): string {
    return lines.map((line) => `${this.language.indent}${line}\n`).join("");
  }

  /** Opens the file in Insert mode, in the empty function at its end. */
  async open(): Promise<this> {
    await this.nvim.edit(this.path, this.head.split("\n").length);
    const width = String(this.language.indent.length);
    this.nvim.input(`<Cmd>setlocal expandtab shiftwidth=${width} scrolloff=8<CR>`);
    return this;
  }

  /** Types keys, and checks that the suggestion then starts with `expected`. */
  async offers(keys: string, expected: string): Promise<void> {
    this.nvim.input(keys);
    const text = await this.nvim.suggestion();
    ok(text.startsWith(expected), `${JSON.stringify(text)} is suggested, not ${JSON.stringify(expected)}`);
  }

  /** Saves the file and checks it. It is then removed, but the server may remember it for a while. */
  async holds(lines: string[]): Promise<void> {
    this.nvim.input("<C-\\><C-n>:write | bwipeout<CR>");
    await eventually(() => {
      equal(this.nvim.evaluate(`vim.fn.bufexists(${JSON.stringify(this.path)})`), 0);
    });
    const text = readFileSync(this.path, "utf8");
    rmSync(this.path);
    ok(text.startsWith(this.head), text);
    equal(text.slice(this.head.length), this.indented(lines) + this.language.foot);
  }
}
