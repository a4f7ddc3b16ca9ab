/** The extension's model of typing, on more inputs than there is time to type into an editor. */
import { equal } from "node:assert/strict";
import { test } from "node:test";

import { lineLength, remainderOf, startOf, type Suggestion, typedAlong, wordLength } from "../vscode/src/inline/suggestion.ts";
import { type ClosingRules, effectOf, type Pair } from "../vscode/src/inline/typing.ts";

const pair = (open: string, close: string, ...notIn: string[]): Pair => ({ open, close, notIn });
const BRACKETS = [pair("(", ")"), pair("[", "]"), pair("{", "}"), pair('"', '"', "string")];
const rulesOf = (lineComment: string, ...more: Pair[]): ClosingRules => ({
  pairs: [...BRACKETS, ...more],
  lineComment,
  closesBefore: (_, next) => ";:.,=}])>` ".includes(next),
});
const TYPESCRIPT = rulesOf("//", pair("'", "'", "string", "comment"), pair("`", "`", "string", "comment"), pair("${", "}"));
const PYTHON = rulesOf("#", pair("'", "'", "string", "comment"), pair('f"', '"', "string", "comment"));
const RUST = rulesOf("//");

/** Reads `before«text»covered|rest`. */
function suggestionOf(marked: string): Suggestion {
  const [before = "", text = "", covered = "", rest = ""] = marked.split(/[«»|]/);
  return { before, text, covered, rest };
}

function accepted(suggestion: Suggestion, rules: ClosingRules): string {
  const { before, text, rest } = suggestion;
  return `${before}${text}$0${effectOf(suggestion, rules).closing}${rest}`;
}

const WHOLE: [ClosingRules, string, string][] = [
  [TYPESCRIPT, "if (a«) {»)", "if (a) {$0}"],
  [TYPESCRIPT, "expect(«ps).toEqual(['»)", "expect(ps).toEqual(['$0'])"],
  [TYPESCRIPT, "it('a', («) => {»)|)", "it('a', () => {$0})"],
  [TYPESCRIPT, "text«.split('(');»", "text.split('(');$0"],
  [TYPESCRIPT, "text«.split(/\\(/);»", "text.split(/\\(/);$0"],
  [TYPESCRIPT, "text«.match(/[(]/, '\\'');»", "text.match(/[(]/, '\\'');$0"],
  [TYPESCRIPT, "log(«`${name»|)", "log(`${name$0}`)"],
  [TYPESCRIPT, "// Mary«'s copy»", "// Mary's copy$0"],
  [TYPESCRIPT, "if« (a) { // b) c»", "if (a) { // b) c$0}"],
  [TYPESCRIPT, "«wrap(»|value", "wrap($0value"],
  [TYPESCRIPT, "  it(«'a', () => {\n    run();»|)", "  it('a', () => {\n    run();$0\n  })"],
  [TYPESCRIPT, "  if (a) {«\n    run();»|}", "  if (a) {\n    run();$0\n  }"],
  [TYPESCRIPT, "call«(a,\n     b»", "call(a,\n     b$0)"],
  [PYTHON, 'print«(f"»', 'print(f"$0")'],
  [PYTHON, '«"""Adds.»', '"""Adds.$0'],
  [PYTHON, "x = {«'#': [»|}", "x = {'#': [$0]}"],
  [RUST, "fn f«<'a>(x: &'a str) {»", "fn f<'a>(x: &'a str) {$0}"],
  [RUST, "if c« == '(' {»", "if c == '(' {$0}"],
];
for (const [rules, marked, expected] of WHOLE) {
  test(`accepting ${JSON.stringify(marked)} closes what typing would`, () => {
    equal(accepted(suggestionOf(marked), rules), expected);
  });
}

/** The text after each partial accept, until nothing is left. */
function steps(marked: string, lengthOf: (text: string) => number): string {
  const results: string[] = [];
  let [above, below] = ["", ""];
  for (let suggestion = suggestionOf(marked); suggestion.text; ) {
    const part = startOf(suggestion, lengthOf(suggestion.text), TYPESCRIPT);
    const text = above + accepted(part, TYPESCRIPT) + below;
    results.push(text);
    const [, before = "", after = ""] = /(.*)\$0(.*)/.exec(text) ?? [];
    [above = "", below = ""] = text.split(`${before}$0${after}`);
    suggestion = remainderOf(suggestion, part, { before, after }, TYPESCRIPT);
  }
  return results.join(" → ");
}

test("words type over closers, and close what they open", () => {
  equal(steps("f(p«s).is(['a']);»)", wordLength), "f(ps$0) → f(ps).is$0 → f(ps).is(['a$0']) → f(ps).is(['a']);$0");
  equal(steps("g({ a«, b }, c» }|)", wordLength), "g({ a, b$0 }) → g({ a, b }, c$0)");
  equal(steps("f(«g(é), h)»)", wordLength), "f(g$0) → f(g(é$0)) → f(g(é), h$0) → f(g(é), h)$0");
});

test("lines stop above a closer that Enter has moved down", () => {
  equal(steps("if« (a) {\n  b;\n  c;\n}»", lineLength), "if (a) {$0} → if (a) {\n  b;$0\n} → if (a) {\n  b;\n  c;$0\n}");
});

test("a suggestion follows typing, with the closers that the editor adds, and ends at anything else", () => {
  const suggestion = suggestionOf("f«(a, {»|;");
  const left = typedAlong(suggestion, { before: "f(a", after: ");" }, TYPESCRIPT);
  equal(left && accepted(left, TYPESCRIPT), "f(a, {$0});");
  equal(typedAlong(suggestion, { before: "f(b", after: ");" }, TYPESCRIPT), undefined);
});
