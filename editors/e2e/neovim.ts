/** Neovim with the plugin, loaded from the repository's root as a plugin manager would load it. */
import { equal } from "node:assert/strict";

import { eventually } from "./eventually.ts";
import { binary, type Project, repository, ROW } from "./project.ts";
import { Terminal } from "./terminal.ts";

export class Neovim extends Terminal {
  /** `options` are more fields for `setup()`. */
  constructor(project: Project, options = "") {
    const init = `
      vim.opt.runtimepath:prepend(${JSON.stringify(repository)})
      require("attune").setup({ program = ${JSON.stringify(binary)}, ${options} })
      vim.o.swapfile = false
      vim.o.cmdheight = 3
      vim.o.statusline = "%t:%l mode=%{mode()} %{v:lua.require'attune'.status()}"`;
    super(project, [process.env.NVIM_BIN ?? "nvim", "-u", project.write("init.lua", init)]);
  }

  async command(line: string): Promise<void> {
    await this.shows(/mode=/);
    this.press("C-\\", "C-n");
    this.type(`:${line}\r`);
  }

  /** Opens a file in Insert mode at the end of a line, and waits for the model. */
  async edit(file: string, row = ROW): Promise<void> {
    await this.command(`only | edit! +${String(row)} ${file}`);
    this.type("A");
    await this.shows(new RegExp(`${file.replace(/.*\//, "")}:${String(row)} mode=i attune: (ready|learning)`));
  }

  /** Line ROW as it is shown, ghost text and all. */
  line(): string {
    return this.screen().split("\n")[ROW - 1]?.trim() ?? "";
  }

  showsLine(line: string): Promise<void> {
    return eventually(() => {
      equal(this.line(), line, this.screen());
    });
  }
}
