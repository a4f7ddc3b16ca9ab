/** Neovim with the plugin, loaded from the repository's root as a plugin manager would load it. */
import { equal } from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { after } from "node:test";

import { eventually } from "./eventually.ts";
import { binary, PATIENT, Project, repository, ROW } from "./project.ts";
import { Terminal } from "./terminal.ts";

const PROGRAM = process.env.NVIM_BIN ?? "nvim";

/** To test with a real plugin, name a Lua file that sets it up in NVIM_AUTOPAIRS. */
const AUTOPAIRS_FILE = process.env.NVIM_AUTOPAIRS ?? join(import.meta.dirname, "neovim-autopairs.lua");
/** Lua that turns autopairs on. */
export const AUTOPAIRS = `dofile(${JSON.stringify(AUTOPAIRS_FILE)})`;

export interface Setup {
  /** More fields for `setup()`. */
  options?: string;
  /** More Lua for init.lua. */
  lua?: string;
}

export class Neovim extends Terminal {
  private readonly socket: string;

  constructor(project: Project, { options = "", lua = "" }: Setup = {}) {
    const init = `
      vim.opt.runtimepath:prepend(${JSON.stringify(repository)})
      require("attune").setup({ program = ${JSON.stringify(binary)}, ${options} })
      vim.o.swapfile = false
      vim.o.cmdheight = 3
      vim.o.statusline = "%t:%l mode=%{mode()} %{v:lua.require'attune'.status()}"
      ${lua}`;
    const socket = join(project.home, "nvim");
    super(project, [PROGRAM, "--listen", socket, "-u", project.write("init.lua", init)]);
    this.socket = socket;
  }

  private remote(option: string, argument: string): string {
    const args = ["--clean", "--headless", "--server", this.socket, option, argument];
    return execFileSync(PROGRAM, args, { encoding: "utf8", timeout: 60_000 });
  }

  /** Types keys in Neovim's notation. Unlike those sent through the terminal, they are handled before `evaluate`. */
  input(keys: string): void {
    this.remote("--remote-send", keys);
  }

  /** The value of a Lua expression. */
  evaluate(lua: string): unknown {
    return JSON.parse(this.remote("--remote-expr", `luaeval(${JSON.stringify(`vim.json.encode(${lua})`)})`));
  }

  /** Waits until every language server has answered. Gives what is left to type of the ghost text, or "". */
  async suggestion(): Promise<string> {
    const state = `{
      waiting = vim.iter(vim.lsp.get_clients()):any(function(client)
        return vim.iter(vim.tbl_values(client.requests)):any(function(request) return request.type == "pending" end)
      end),
      text = require("attune").is_visible() and require("attune.ghost").last_shown().text or "",
    }`;
    return eventually(() => {
      const { waiting, text } = this.evaluate(state) as { waiting: boolean; text: string };
      equal(waiting, false);
      return text;
    });
  }

  async command(line: string): Promise<void> {
    await this.shows(/mode=/);
    this.press("C-\\", "C-n");
    this.type(`:${line}\r`);
  }

  /** Opens a file in Insert mode at the end of a line, and waits for the model. */
  async edit(file: string, row = ROW): Promise<void> {
    await this.command(`silent only | edit! +${String(row)} ${file}`);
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

/** Starts Neovim in a new project, until the end of the current suite. `config` is more for the config file. */
export function launch(setup: Setup & { config?: string } = {}): { project: Project; nvim: Neovim } {
  const project = new Project(PATIENT + (setup.config ?? ""));
  const nvim = new Neovim(project, setup);
  after(() => {
    nvim.close();
    project.remove();
  });
  return { project, nvim };
}
