/**
 * Makes one undo step of an accept that takes several. VS Code ends a step after it accepts an entry of its menu, and
 * no API joins steps. So an undo or a redo that lands on a text from the middle of an accept is repeated.
 */
import { createHash } from "node:crypto";

import { commands, type TextDocument, type TextDocumentChangeEvent, TextDocumentChangeReason, window } from "vscode";

/** How many accepts are remembered for each document. */
const REMEMBERED = 200;

interface Middle {
  hash: string;
  /** Whether the accept is undone. Then any new edit puts it out of redo's reach. */
  undone: boolean;
}

export function hashOf(document: TextDocument): string {
  return createHash("sha256").update(document.getText()).digest("base64");
}

export class UndoSteps {
  private readonly middles = new WeakMap<TextDocument, Middle[]>();
  /** The text at the end of the last accept, which is a middle too if the entry's import is still to come. */
  private last: { document: TextDocument; hash: string; line: number } | undefined;

  /** An accept has just ended on `line`. `middle` is the hash of the text after the menu's entry went in. */
  join(document: TextDocument, middle: string, line: number): void {
    const hash = hashOf(document);
    if (hash === middle) return;
    this.remember(document, middle);
    this.last = { document, hash, line };
  }

  onDidChange({ document, contentChanges, reason }: TextDocumentChangeEvent): void {
    const middles = this.middles.get(document);
    const editor = window.activeTextEditor;
    if (!middles || contentChanges.length === 0) return;
    const { last } = this;
    this.last = undefined;

    if (reason === undefined) {
      this.middles.set(document, middles.filter(({ undone }) => !undone));
      const isImport = last?.document === document && contentChanges.every(({ range }) => range.end.line < last.line);
      if (isImport && editor && editor.selection.active.line >= last.line) this.remember(document, last.hash);
      return;
    }
    const hash = hashOf(document);
    const middle = middles.findLast((candidate) => candidate.hash === hash);
    if (!middle || editor?.document !== document) return;
    middle.undone = reason === TextDocumentChangeReason.Undo;
    void commands.executeCommand(middle.undone ? "undo" : "redo");
  }

  private remember(document: TextDocument, hash: string): void {
    this.middles.set(document, [...(this.middles.get(document) ?? []), { hash, undone: false }].slice(-REMEMBERED));
  }
}
