/** A program in a tmux server of its own. */
import { match } from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";

import { ATTEMPT_MS, eventually } from "./eventually.ts";
import { endTree } from "./processes.ts";
import type { Project } from "./project.ts";

export class Terminal {
  readonly pid: number;

  constructor(
    private readonly project: Project,
    command: string[],
  ) {
    const options = ["-d", "-x", "120", "-y", "36", "-c", project.folder, "-P", "-F", "#{pid}"];
    this.pid = Number(this.tmux("new-session", ...options, "env", ...command));
  }

  private tmux(...args: string[]): string {
    const server = ["-u", "-f", "/dev/null", "-S", join(this.project.home, "tmux")];
    return execFileSync("tmux", [...server, ...args], { encoding: "utf8", env: this.project.env });
  }

  /** Sends all of `text` at once. As bytes, because tmux gives a final `;` a meaning. */
  type(text: string): void {
    this.tmux("send-keys", "-H", ...[...Buffer.from(text)].map((byte) => byte.toString(16)));
  }

  /** Presses keys, under tmux's names for them. */
  press(...keys: string[]): void {
    this.tmux("send-keys", ...keys);
  }

  screen(): string {
    return this.tmux("capture-pane", "-p");
  }

  shows(pattern: RegExp, patience?: number): Promise<string> {
    return eventually(() => {
      const screen = this.screen();
      match(screen, pattern);
      return screen;
    }, patience);
  }

  /** Waits for a menu that has `label` first, just under the line that is being typed. */
  async offersFirst(label: string): Promise<void> {
    await this.shows(new RegExp(`ledger.*\\n.* ${label.replace(/[.()]/g, "\\$&")} +text`, "i"), ATTEMPT_MS);
  }

  close(): void {
    endTree(this.pid);
  }
}
