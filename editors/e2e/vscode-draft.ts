/** A TypeScript file in which the same lines stand five times, and are then typed once more. */
import { equal, notEqual, ok } from "node:assert/strict";
import { readFileSync } from "node:fs";

import { eventually } from "./eventually.ts";
import type { Project } from "./project.ts";
import type { VsCode } from "./vscode.ts";

/** What the lines may use, so that TypeScript's menu has their names. */
const DECLARATIONS = `declare const parts: string[];
declare function route(path: string, handler: unknown): void;
declare function param(name: string): number;
declare function expect(value: unknown): { toStrictEqual(other: unknown): void };
declare function describe(name: string, body: () => void): void;
`;

export const INDENT = "    ";

function functionOf(name: string, body: string): string {
  const lines = body.split("\n").map((line) => `${INDENT}${line}\n`);
  return `export function ${name}(paths: string[]) {\n${lines.join("")}}\n`;
}

export class Draft {
  private static count = 0;
  readonly path: string;
  /** The first line of the last function's body. */
  readonly row: number;
  private readonly head: string;
  private readonly code: VsCode;

  private constructor(code: VsCode, project: Project, body: string, present: string, ending: string) {
    this.code = code;
    this.head = DECLARATIONS + ["one", "two", "three", "four", "five"].map((name) => functionOf(name, body)).join("");
    this.row = this.head.split("\n").length + 1;
    this.path = project.write(`project/draft${String(++Draft.count)}.${ending}`, this.head + functionOf("last", present));
  }

  /** Opens a new file with the cursor in the last function, after `present`. */
  static async open(code: VsCode, project: Project, body: string, present = "", ending = "ts"): Promise<Draft> {
    const draft = new Draft(code, project, body, present, ending);
    await code.open(draft.path, draft.row);
    await code.status(/ready|learning/).waitFor();
    if (ending === "ts") await draft.closesBrackets(draft.row, INDENT.length + present.length + 1);
    return draft;
  }

  /** Waits for the cursor to be at a line's end, and for VS Code to have coloured the file down to there. Until then it closes nothing. */
  async closesBrackets(row: number, column: number): Promise<void> {
    await this.code.cursorIsAt(row, column);
    await eventually(async () => {
      await this.code.press("[", "End");
      const closed = await eventually(async () => {
        const cursor = await this.code.cursor();
        notEqual(cursor.column, column);
        return cursor.column === column + 2;
      });
      await this.code.press("Control+z");
      await this.code.cursorIsAt(row, column);
      ok(closed);
    });
  }

  /** Checks the cursor, which is `$0` in `body`, and the whole saved file, which `imports` starts. */
  async holds(body: string, imports = ""): Promise<void> {
    const text = imports + this.head + functionOf("last", body);
    const above = text.slice(0, text.indexOf("$0")).split("\n");
    await this.code.cursorIsAt(above.length, (above.at(-1)?.length ?? 0) + 1);
    await this.code.saves(() => {
      equal(readFileSync(this.path, "utf8"), text.replace("$0", ""));
    });
  }
}
