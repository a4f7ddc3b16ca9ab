/** After an accept, the text and the cursor are as if the user had typed it: with TypeScript's menu and brackets closing. */
import { equal, fail, notEqual, ok } from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { eventually } from "./eventually.ts";
import { PATIENT_AND_QUICK, Project } from "./project.ts";
import { Draft, INDENT } from "./vscode-draft.ts";
import { KEYS, launch } from "./vscode.ts";

const { WORD, LINE, UNDO, REDO } = KEYS;

const project = new Project(PATIENT_AND_QUICK);
project.write("project/tsconfig.json", JSON.stringify({ compilerOptions: { module: "esnext", lib: ["es5"], types: [] } }));
project.write("project/errors.ts", "export class NotFoundError extends Error {}\n");

const code = await launch(project, {
  "[javascript]": { "editor.autoClosingBrackets": "never", "editor.autoClosingQuotes": "never" },
});

const draft = (body: string, present = "", ending = "ts"): Promise<Draft> => Draft.open(code, project, body, present, ending);

/** Types, and waits for the line to read `shown` with its ghost text, and for the menu to be open on `entry`. */
async function type(keys: string, shown: string, entry?: string): Promise<void> {
  await code.page.keyboard.type(keys);
  if (entry) await code.selects(entry);
  await code.showsGhostLine(shown);
}

const IMPORT = 'import { NotFoundError } from "./errors";\n\n';
const THROW = 'throw new NotFoundError("gone");';

test("Tab adds the import of the menu's entry, in one undo step", async () => {
  const file = await draft(THROW, "throw new ");
  await type("NotFou", THROW, "NotFoundError");
  await code.press("Tab");
  await file.holds(`${THROW}$0`, IMPORT);
  await code.press(UNDO);
  await file.holds("throw new NotFou$0");
  await code.press(REDO);
  await file.holds(`${THROW}$0`, IMPORT);
});

test("a word accept adds the import of the menu's entry", async () => {
  const file = await draft(THROW, "throw new ");
  await type("NotFou", THROW, "NotFoundError");
  await code.press(WORD);
  await file.holds("throw new NotFoundError$0", IMPORT);
});

test("a closer that the suggestion does not reach is still typed over", async () => {
  const line = "route('/', param(':id') + 4);";
  const file = await draft(line);
  await type("route('/', param(':", line);
  await code.press(WORD);
  await file.holds("route('/', param(':id$0'))");
  await code.press(WORD);
  await file.holds("route('/', param(':id') + 4$0)");
  await code.page.keyboard.type(")");
  await file.holds("route('/', param(':id') + 4)$0");
});

test("a brace at the end of the line is closed, before the next key", async () => {
  const file = await draft("if (parts[0] === '') {\n    return;\n}");
  await type("if (parts[0]", "if (parts[0] === '') {}");
  await code.press("Tab", "Enter");
  await code.page.keyboard.type("return;");
  await file.holds("if (parts[0] === '') {\n    return;$0\n}");
});

test("several brackets are closed, and each can be typed over", async () => {
  const file = await draft("paths.concat([[\n    'a',\n]]);");
  await type("paths.conc", "paths.concat([[]])", "concat");
  await code.press("Tab");
  await file.holds("paths.concat([[$0]])");
  await code.page.keyboard.type("1]]);");
  await file.holds("paths.concat([[1]]);$0");
});

const CHECK = "expect(paths).toStrictEqual(['a'])";

test("the cursor ends after a closer that was there, and one undo takes the accept back", async () => {
  const file = await draft(CHECK);
  await type("expect(pat", CHECK, "paths");
  await code.press("Tab");
  await file.holds(`${CHECK}$0`);
  await code.press(UNDO);
  await file.holds("expect(pat$0)");
});

test("words are accepted past a closer, each as one undo step, and close what they open", async () => {
  const file = await draft(CHECK);
  await type("expect(pat", CHECK, "paths");
  await code.press(WORD, WORD);
  await file.holds("expect(paths).toStrictEqual$0");
  await code.showsGhostLine(CHECK);
  await code.press(WORD);
  await file.holds("expect(paths).toStrictEqual(['a$0'])");
  await code.press(UNDO);
  await file.holds("expect(paths).toStrictEqual$0");
});

test("the closers of several word accepts can each be typed over", async () => {
  const line = "route(String([param(parts[0]), 1]), 2);";
  const file = await draft(line, "route");
  await type("(", line);
  await code.press(WORD, WORD, WORD, WORD);
  await file.holds("route(String([param(parts[0$0])]))");
  await code.press(WORD);
  await file.holds("route(String([param(parts[0]), 1$0]))");
  await code.page.keyboard.type("]), 2);");
  await file.holds(`${line}$0`);
});

test("nothing is closed where the user has turned that off", async () => {
  const file = await draft("describe('paths', function () {\n    return;\n});", "describe", "js");
  await type("(", "describe('paths', function () {");
  await code.press(WORD);
  await file.holds("describe('paths$0");
  await code.showsGhostLine("describe('paths', function () {");
  await code.press("Tab");
  await file.holds("describe('paths', function () {$0");
});

test("Esc dismisses only that suggestion", async () => {
  const line = "const joined = parts.concat(paths).join('/');";
  const file = await draft(line, "const joined");
  await type(" =", line);
  await code.press("Escape");
  await code.showsGhostLine(undefined);
  await code.page.keyboard.type(" parts.slice(1).concat(paths).jo");
  await code.selects("join");
  await code.showsGhostLine("const joined = parts.slice(1).concat(paths).join('/');");
  await code.press("Tab");
  await file.holds("const joined = parts.slice(1).concat(paths).join('/');$0");
});

/** At `⇥` the rest of a line is accepted whole, and at `→` its next two words first. The editor writes the closing lines. */
const FUNCTION = `const names = paths.fil⇥ter((path) => path !== '').map((path) => path.split('(')[0]);
describe(⇥'names', () => {
    if (names.len→gth > param('limit')) {
        route(\`/\${names[0]⇥}/:id\`, { depth: param(':depth') + 4 });
    }
    expect(nam→es).toStrictEqual(['a', 'b']);
})`;
const BODY = FUNCTION.replace(/[⇥→]/g, "");

interface Line {
  start: string;
  mark: string;
  rest: string;
  /** The cursor's, once `start` is typed. */
  row: number;
  column: number;
}

/** Writes FUNCTION into a new file and gives the saved text. `finish` writes each line from its mark on. */
async function writeFunction(finish: (line: Line) => Promise<void>): Promise<string> {
  const file = await draft(BODY);
  for (const [index, line] of FUNCTION.split("\n").entries()) {
    const [, indent = "", start = "", mark, rest = ""] = /^( *)(.*)([⇥→])(.*)/.exec(line) ?? [];
    if (!mark) {
      await code.press("ArrowDown", "End");
      continue;
    }
    const row = file.row + index;
    const column = INDENT.length + indent.length + 1;
    if (index > 0) await code.press("Enter");
    await file.closesBrackets(row, column);
    await code.page.keyboard.type(start);
    await finish({ start, mark, rest, row, column: column + start.length });
  }
  await file.holds(`${BODY}$0`);
  return readFileSync(file.path, "utf8");
}

const ghostLine = (): Promise<string> => eventually(async () => (await code.ghostLine()) ?? fail("no ghost text"));

/** Accepts what is suggested, which may stop short of the line's end, and types the remainder. */
async function finishWithHelp({ start, mark, rest, row, column }: Line): Promise<void> {
  const word = /\w+$/.exec(start)?.[0];
  if (word) await code.selects(word + (/^\w*/.exec(rest)?.[0] ?? ""));
  await code.cursorIsAt(row, column);
  let taken = 0;
  for (const key of mark === "→" ? [WORD, WORD, "Tab"] : ["Tab"]) {
    const shown = await ghostLine();
    ok((start + rest).startsWith(shown.replace(/[\])}`']+$/, "")), `${shown} is not a correct suggestion`);
    await code.press(key);
    taken = await eventually(async () => {
      const moved = (await code.cursor()).column - column;
      ok(moved > taken);
      if (key === WORD) equal(moved, taken + (/\W*\w+/.exec(rest.slice(taken))?.[0].length ?? 0));
      return moved;
    });
  }
  await code.page.keyboard.type(rest.slice(taken));
}

test("a function written with suggestions is the one that typing alone gives", async () => {
  const typed = await writeFunction(({ rest }) => code.page.keyboard.type(rest));
  equal(await writeFunction(finishWithHelp), typed);
});

/** Types, shows the next suggestion, and gives the line with that. */
async function cycleAfter(keys: string): Promise<string> {
  await code.page.keyboard.type(keys);
  const first = await ghostLine();
  await code.press("Alt+]");
  return eventually(async () => {
    const other = await ghostLine();
    notEqual(other, first);
    return other;
  });
}

test("Explain and a partial accept follow the suggestion that was cycled to", async () => {
  const file = await draft("total = 12;\ntotal = 12;\ntotal = parts.length;", "total ");
  const explained = await cycleAfter("=");
  await code.menu("Explain");
  await code.report(new RegExp(RegExp.escape(explained.slice("total = ".length))));
  await code.report(/Each\sfigure\sis\sthe\sprobability/);
  await code.closeReport();

  const accepted = await cycleAfter(" ");
  await code.press(LINE);
  await file.holds(`${accepted}$0`);
});
