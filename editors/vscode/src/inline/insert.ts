/** Puts a suggestion into the document as typing would, with one edit that is an undo step of its own. */
import { Position, Range, Selection, SnippetString, type TextEditor } from "vscode";

import type { Suggestion } from "./suggestion.ts";

function after(start: Position, text: string): Position {
  const lines = text.split("\n");
  if (lines.length === 1) return start.translate(0, text.length);
  return new Position(start.line + lines.length - 1, lines.at(-1)?.length ?? 0);
}

/** A suggestion from the column `start` on, with the cursor before `closing`, and the range that it replaces. */
export function snippetOf(suggestion: Suggestion, closing: string, line: number, start: number): [SnippetString, Range] {
  const { before, text, covered } = suggestion;
  // VS Code adds the indent before a snippet to its later lines, which have theirs. So let there be none before it.
  const from = (text + closing).includes("\n") ? 0 : start;
  const snippet = new SnippetString().appendText(before.slice(from) + text).appendTabstop(0).appendText(closing);
  return [snippet, new Range(line, from, line, before.length + covered.length)];
}

/** Adds `closing` after the cursor. Gives the cursor's new position, or undefined if some other edit came between. */
export async function insert(editor: TextEditor, suggestion: Suggestion, closing: string): Promise<Position | undefined> {
  const { text, covered } = suggestion;
  const start = editor.selection.active;
  const cursor = after(start, text);
  if (!closing && text === covered) {
    editor.selection = new Selection(cursor, cursor);
    return cursor;
  }
  const { version } = editor.document;
  // Either way the edit itself places the cursor, so no key can come before it has moved.
  const edited =
    closing || covered
      ? await editor.insertSnippet(...snippetOf(suggestion, closing, start.line, start.character))
      : await editor.edit((edit) => {
          edit.insert(start, text);
        });
  return edited && editor.document.version === version + 1 ? cursor : undefined;
}
