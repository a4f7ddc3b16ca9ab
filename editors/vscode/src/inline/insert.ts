/** Puts a suggestion into the document as typing would, as one undo step. */
import { Position, Range, Selection, SnippetString, type TextEditor } from "vscode";

import type { Suggestion } from "./suggestion.ts";
import type { Effect } from "./typing.ts";

const SAME_STEP = { undoStopBefore: false, undoStopAfter: false };

function after(start: Position, text: string): Position {
  const lines = text.split("\n");
  if (lines.length === 1) return start.translate(0, text.length);
  return new Position(start.line + lines.length - 1, lines.at(-1)?.length ?? 0);
}

/** Puts `text` and `closing` in place of `range`, with the cursor between them. False if the document changed first. */
async function replace(editor: TextEditor, range: Range, text: string, closing: string, options = SAME_STEP): Promise<boolean> {
  const { document } = editor;
  const isThere = !closing && document.getText(range) === text;
  const version = document.version + (isThere ? 0 : 1);
  const edited =
    isThere ||
    (await editor.edit((edit) => {
      // An insertion takes the cursor along by itself, so no key can come before it has moved.
      if (range.isEmpty) edit.insert(range.start, text + closing);
      else edit.replace(range, text + closing);
    }, options));
  if (!edited || document.version !== version) return false;
  const cursor = after(range.start, text);
  if (closing || !range.isEmpty) editor.selection = new Selection(cursor, cursor);
  return true;
}

/** Gives the cursor's new position, or undefined if some other edit came between. */
export async function insert(editor: TextEditor, { text, covered }: Suggestion, effect: Effect): Promise<Position | undefined> {
  const start = editor.selection.active;
  const range = new Range(start, start.translate(0, covered.length));
  const newStep = { ...SAME_STEP, undoStopBefore: true };
  if (text.includes("\n")) return (await replace(editor, range, text, effect.closing, newStep)) ? after(start, text) : undefined;

  // VS Code types over a closer only if it added that itself, or if it is the last of a snippet. So each pair is a snippet.
  const lead = text.slice(0, effect.opened[0]?.offset);
  if (!(await replace(editor, range, lead, "", newStep))) return undefined;
  for (const [index, { offset, close }] of effect.opened.entries()) {
    const pair = new SnippetString().appendText(text.charAt(offset)).appendTabstop(0).appendText(close);
    const version = editor.document.version + 1;
    await editor.insertSnippet(pair, start.translate(0, offset), index === 0 && lead === covered ? newStep : SAME_STEP);
    if (editor.document.version !== version) return undefined;
    const inside = start.translate(0, offset + 1);
    const content = text.slice(offset + 1, effect.opened[index + 1]?.offset);
    if (!(await replace(editor, new Range(inside, inside), content, ""))) return undefined;
  }
  return after(start, text);
}
