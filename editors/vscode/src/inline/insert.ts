/** Puts a suggestion into the document as typing would, with one edit that is an undo step of its own. */
import { Position, Range, Selection, SnippetString, type TextEditor } from "vscode";

import type { Suggestion } from "./suggestion.ts";

function after(start: Position, text: string): Position {
  const lines = text.split("\n");
  if (lines.length === 1) return start.translate(0, text.length);
  return new Position(start.line + lines.length - 1, lines.at(-1)?.length ?? 0);
}

/** `text` and `closing`, with the cursor between them. */
export function snippetOf(text: string, closing: string): SnippetString {
  return new SnippetString().appendText(text).appendTabstop(0).appendText(closing);
}

/** Adds `closing` after the cursor. Gives the cursor's new position, or undefined if some other edit came between. */
export async function insert(editor: TextEditor, { text, covered }: Suggestion, closing: string): Promise<Position | undefined> {
  const { document } = editor;
  const start = editor.selection.active;
  const range = new Range(start, start.translate(0, covered.length));
  const cursor = after(start, text);
  const { version } = document;

  // A snippet places the cursor before any key can come. VS Code would indent its later lines a second time, though.
  if (closing && !(text + closing).includes("\n")) {
    await editor.insertSnippet(snippetOf(text, closing), range);
    return document.version === version + 1 ? cursor : undefined;
  }
  if (closing || text !== covered) {
    const edited = await editor.edit((edit) => {
      // An insertion takes the cursor along by itself.
      if (range.isEmpty) edit.insert(start, text + closing);
      else edit.replace(range, text + closing);
    });
    if (!edited || document.version !== version + 1) return undefined;
  }
  if (closing || covered) editor.selection = new Selection(cursor, cursor);
  return cursor;
}
