/** The fixtures for search, scaffolds, doc comments and suggestions of several lines. */
import { deepEqual, equal, match, ok } from "node:assert/strict";
import { readFileSync } from "node:fs";

import { eventually } from "./eventually.ts";
import { NAMES, type Project } from "./project.ts";

/** A description of `prepare`, whose name is at line 5, column 10. */
export const QUERY = "heat the oven and bake bread";
export const BAKERY = `class Bakery {
    int total(int price, int count) { return price * count; }

    /** Heats the oven to bake $(bread) at 100%. */
    void prepare(Oven oven, Bread bread) {
        oven.heat();
        oven.bake(bread);
    }
}
`;

/** The lines that `Shop` makes near-certain in the body of a method, without the body's indent. */
export const BLOCK = ["if (ledger.isOpen(customer)) {", "    ledger.charge(customer);", "    ledger.close();", "}"];

/** A Java file of five methods alike, and then `last` from line ROW on. */
export class Shop {
  static readonly ROW = 32;
  private static count = 0;
  readonly path: string;
  private readonly head: string;

  /** `last` is indented with four spaces, for which `indent` is written. */
  constructor(
    project: Project,
    private readonly last: string,
    private readonly indent = "    ",
  ) {
    const methods = NAMES.map((name) => Shop.method(name, BLOCK));
    this.head = this.indented(`class Shop {\n${methods.join("")}`);
    this.path = project.write(`project/Shop${String(++Shop.count)}.java`, `${this.head}${this.indented(last)}}\n`);
  }

  static method(name: string, body: string[]): string {
    return `    void ${name}(Customer customer) {\n${body.map((line) => `        ${line}\n`).join("")}    }\n`;
  }

  private indented(text: string): string {
    return text.replaceAll("    ", this.indent);
  }

  /** What now stands in place of `last`. */
  private tail(): string {
    const text = readFileSync(this.path, "utf8");
    ok(text.startsWith(this.head) && text.endsWith("\n}\n"), text);
    return text.slice(this.head.length, -"}\n".length);
  }

  async endsWith(last: string): Promise<void> {
    await eventually(() => {
      equal(this.tail(), this.indented(last));
    });
  }

  /** Waits for a whole method after `last`, indented by its braces, that has the word `typed`. */
  async hasScaffold(typed: string): Promise<void> {
    const tail = await eventually(() => {
      match(this.tail(), new RegExp(`\\b${typed}\\b`));
      return this.tail();
    });
    ok(tail.startsWith(this.indented(this.last)), tail);
    const lines = tail.split("\n").filter((line) => line.trim());
    let depth = 1;
    const laidOut = lines.map((line) => {
      const code = line.trim();
      if (code.startsWith("}")) depth--;
      return this.indent.repeat(code.endsWith("{") ? depth++ : depth) + code;
    });
    deepEqual(lines, laidOut);
    equal(depth, 1, tail);
    ok(lines.length >= 3, tail);
  }

  /** Waits for a doc comment just before `last`. */
  async hasSummary(): Promise<void> {
    await eventually(() => {
      equal(this.tail().replace(/\/\*\* \S.* \*\//, "DOC"), this.indented(`    DOC\n${this.last}`));
    });
  }
}

/** It leaves the method's name open, so that there is a tab stop. */
export const TODO = "    // TODO: one more way for the customer to pay\n";
