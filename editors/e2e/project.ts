/** A scratch home and project, so that nothing of the user's is read or written but the model cache. */
import { equal } from "node:assert/strict";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";

import { eventually } from "./eventually.ts";

export const repository = resolve(import.meta.dirname, "../..");
export const binary = resolve(process.env.ATTUNE_BIN ?? join(repository, "target/debug/attune"));

/** Settings under which a slow machine gives the same answers as a fast one. */
export const PATIENT = "budget_ms = 20000\nthreads = 1\nmin_confidence = 0.05\nadapt.steps = 0\n";
/** The same with the small model, for tests that ask at every key and whose lines the memory knows. */
export const PATIENT_AND_QUICK = `model = "gru"\n${PATIENT}`;

/** The line that the fixture makes near-certain, and its number. */
export const LINE = "ledger.recordPayment(customer, invoice.total());";
export const ROW = 19;

/** Of the five functions that make a line near-certain. */
export const NAMES = ["card", "cash", "cheque", "transfer", "voucher"];

function fixture(line: string): string {
  const method = (name: string, body: string) =>
    `    void ${name}(Customer customer, Invoice invoice) {\n        ${body}\n    }\n`;
  const methods = NAMES.map((name) => method(name, LINE));
  return `class Till {\n    Ledger ledger; // μ 😀\n${methods.join("")}${method("coupon", line)}}\n`;
}

export class Project {
  readonly home = mkdtempSync(join(tmpdir(), "attune-"));
  readonly folder = join(this.home, "project");
  readonly env: NodeJS.ProcessEnv;
  private files = 0;

  constructor(config: string) {
    const inherited = Object.entries(process.env).filter(([name]) => !/^(XDG_|VSCODE_|NVIM|VIM|TMUX)/.test(name));
    this.env = {
      ...Object.fromEntries(inherited),
      HOME: this.home,
      LANG: "C.UTF-8",
      ORT_DISABLE_TELEMETRY: "1",
      ATTUNE_CACHE_DIR: process.env.ATTUNE_CACHE_DIR ?? join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "attune"),
      ATTUNE_DATA_DIR: join(this.home, "data"),
      ATTUNE_CONFIG: this.write("config.toml", config),
    };
    mkdirSync(join(this.folder, ".git"), { recursive: true });
  }

  /** Writes a file under the scratch home, and gives its path. */
  write(name: string, text: string): string {
    const path = join(this.home, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
    return path;
  }

  /** A new copy of the fixture, with `line` after the indent on line ROW. */
  newFile(line = ""): string {
    return this.write(`project/Till${String(++this.files)}.java`, fixture(line));
  }

  remove(): void {
    rmSync(this.home, { recursive: true, force: true, maxRetries: 10 });
  }
}

/** Waits until the whole saved file is the fixture with `line` in it. */
export function saved(file: string, line: string): Promise<void> {
  return eventually(() => {
    equal(readFileSync(file, "utf8"), fixture(line));
  });
}

/** Java in which `line` stands five times, each in a method of its own, so that none is a repeat of its neighbour. */
export function methodsWith(line: string): string {
  return NAMES.map((name) => `void ${name}() {\n    ${line}\n}\n`).join("");
}
