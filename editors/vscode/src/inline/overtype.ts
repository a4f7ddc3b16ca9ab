/** Lets the user type over closers that an accept added. VS Code does so only for the last closer of a one-line snippet. */
import { type Position, Range, type TextDocument, type TextDocumentChangeEvent, window, workspace } from "vscode";

interface Watched {
  document: TextDocument;
  line: number;
  /** The end of the line, from the first closer on. It stays as it is while the user types before it. */
  tail: string;
  /** How many of the tail's characters are closers of ours. */
  closers: number;
  /** How many of those have been typed again, and are yet to be deleted. */
  doubled: number;
}

export class Overtype {
  private watched: Watched | undefined;

  /** `closing` has just been put after the cursor. */
  watch(document: TextDocument, cursor: Position, closing: string): void {
    const [closers = ""] = closing.split("\n");
    const tail = document.lineAt(cursor.line).text.slice(cursor.character);
    const isWanted = workspace.getConfiguration("editor", document).get("autoClosingOvertype") !== "never";
    if (!isWanted || !closers || !tail.startsWith(closers)) return;
    // Those of an earlier accept may follow.
    const { watched } = this;
    const follows = watched?.document === document && watched.line === cursor.line && tail.endsWith(watched.tail);
    const earlier = follows ? tail.length - watched.tail.length + watched.closers : 0;
    this.watched = { document, line: cursor.line, tail, closers: Math.max(closers.length, earlier), doubled: 0 };
  }

  onDidChange({ document, contentChanges, reason }: TextDocumentChangeEvent): void {
    const { watched } = this;
    const [change, ...others] = contentChanges;
    if (watched?.document !== document || !change) return;
    const { range, rangeLength, text } = change;
    if (reason || others.length > 0 || !range.isSingleLine || range.start.line !== watched.line || text.includes("\n")) {
      this.watched = undefined;
      return;
    }

    const line = document.lineAt(watched.line);
    const ahead = line.text.slice(range.start.character + text.length);
    const passed = watched.tail.length - ahead.length;
    if (passed > 0 && passed < watched.closers && watched.tail.endsWith(ahead)) {
      // The deletion below has landed, or an accept has typed over some of the closers.
      this.watched = { ...watched, tail: ahead, closers: watched.closers - passed, doubled: 0 };
      return;
    }
    if (!ahead.endsWith(watched.tail)) {
      this.watched = undefined;
      return;
    }

    const isEscaped = line.text[range.start.character - 1] === "\\";
    // Until ours are deleted, they also keep VS Code from typing over its own closers behind them.
    const isCloser = watched.doubled < watched.closers || /^[)\]}'"`]$/.test(text);
    const isNextCloser = isCloser && text === watched.tail[watched.doubled] && !isEscaped;
    if (ahead === watched.tail && rangeLength === 0 && isNextCloser) watched.doubled++;
    const editor = window.activeTextEditor;
    if (watched.doubled === 0 || editor?.document !== document) return;
    // If another key comes first, this is refused, and that key's change tries again.
    const first = line.range.end.translate(0, -watched.tail.length);
    const doubled = new Range(first, first.translate(0, watched.doubled));
    void editor.edit(
      (edit) => {
        edit.delete(doubled);
      },
      { undoStopBefore: false, undoStopAfter: false },
    );
  }
}
