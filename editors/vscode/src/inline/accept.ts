/** Accepts a suggestion, whole or in part, and reports each accept once. */
import {
  commands,
  type TextDocument,
  type TextDocumentChangeEvent,
  type TextEditor,
  TextEditorSelectionChangeKind,
  type TextEditorSelectionChangeEvent,
  window,
} from "vscode";

import { closingRules } from "./closing-rules.ts";
import type { GhostText, Offer } from "./ghost-text.ts";
import { insert } from "./insert.ts";
import { placeOf } from "./items.ts";
import { Overtype } from "./overtype.ts";
import { addsText, charactersSaved, remainderOf, startOf, type Suggestion, typedAlong } from "./suggestion.ts";
import { effectOf } from "./typing.ts";
import { hashOf, UndoSteps } from "./undo.ts";

/** An import that lands meanwhile makes VS Code refuse an edit, which is then tried anew. */
const ATTEMPTS = 3;

export class Acceptor {
  private readonly overtype = new Overtype();
  private readonly undoSteps = new UndoSteps();
  /** The offer whose menu entry has just gone into the document, and the hash of the text at that moment. */
  private picked: { offer: Offer; hash: string } | undefined;

  constructor(
    private readonly ghostText: GhostText,
    private readonly report: (document: TextDocument, characters: number) => void,
  ) {}

  /** VS Code has accepted the whole of `suggestion`. */
  didAccept(offer: Offer, suggestion: Suggestion): void {
    if (offer.accepted) return;
    offer.accepted = true;
    const rules = closingRules(offer.document);
    const taken = typedAlong(suggestion, offer.typed, rules) ?? suggestion;
    this.report(offer.document, charactersSaved(taken));
    const editor = window.activeTextEditor;
    if (editor?.document === offer.document) {
      this.overtype.watch(offer.document, editor.selection.active, effectOf(taken, rules).closing);
    }
  }

  /**
   * Ends a Tab with the menu open. Its key binding has accepted the entry, since only VS Code can add that one's import,
   * and then the ghost text. If the import moved the line, though, VS Code had dropped the ghost text by then.
   */
  async didAcceptEntry(): Promise<void> {
    const { picked } = this;
    this.picked = undefined;
    const editor = window.activeTextEditor;
    const suggestion = picked?.offer.suggestions[0];
    if (!picked || !suggestion || editor?.document !== picked.offer.document) return;
    if (!picked.offer.accepted) {
      await this.complete(editor, suggestion);
      this.didAccept(picked.offer, suggestion);
      await this.ghostText.show(editor, []);
    }
    this.undoSteps.join(editor.document, picked.hash, editor.selection.active.line);
  }

  /** Accepts as much of the suggestion as `lengthOf` says. False if there is none of ours to take it from. */
  async acceptPart(lengthOf: (text: string) => number): Promise<boolean> {
    const editor = window.activeTextEditor;
    const suggestion = editor && this.ghostText.shownIn(editor);
    if (!editor || !suggestion || editor.selections.length > 1) return false;
    const { document } = editor;
    const rules = closingRules(document);
    const entry = this.ghostText.offer?.entry;
    const entryLength = entry ? entry.range.start.character + entry.text.length - suggestion.before.length : 0;
    const part = startOf(suggestion, Math.max(lengthOf(suggestion.text), entryLength), rules);

    const { version } = document;
    if (entry) await commands.executeCommand("acceptSelectedSuggestion");
    const middle = document.version === version ? undefined : hashOf(document);
    if (!(await this.complete(editor, part))) return true;
    if (middle) this.undoSteps.join(document, middle, editor.selection.active.line);
    this.report(document, charactersSaved(part));

    const remainder = remainderOf(suggestion, part, placeOf(document, editor.selection.active), rules);
    await this.ghostText.show(editor, addsText(remainder) ? [remainder] : []);
    return true;
  }

  onDidChangeText(event: TextDocumentChangeEvent): void {
    this.overtype.onDidChange(event);
    this.undoSteps.onDidChange(event);

    const { offer } = this.ghostText;
    const [change] = event.contentChanges;
    const suggestion = offer?.suggestions[0];
    if (!change || !suggestion || !offer.entry || offer.document !== event.document || this.picked?.offer === offer) return;
    // The user may have moved to another entry since the offer was made, so any that the suggestion continues will do.
    const isEntry = change.text === offer.entry.text || change.text.length > 1;
    if (isEntry && (suggestion.before + suggestion.text).startsWith(change.text, change.range.start.character)) {
      this.picked = { offer, hash: hashOf(event.document) };
    }
  }

  onDidChangeSelection({ kind, textEditor }: TextEditorSelectionChangeEvent): void {
    if (kind !== TextEditorSelectionChangeKind.Keyboard) return;
    this.picked = undefined;
    const { offer } = this.ghostText;
    if (offer && this.ghostText.shownIn(textEditor)) offer.typed = placeOf(offer.document, textEditor.selection.active);
  }

  /** Inserts what the document still lacks of `suggestion`. False if the user has typed something else meanwhile. */
  private async complete(editor: TextEditor, suggestion: Suggestion): Promise<boolean> {
    const { document } = editor;
    const rules = closingRules(document);
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const left = typedAlong(suggestion, placeOf(document, editor.selection.active), rules);
      if (!left) break;
      const { closing } = effectOf(left, rules);
      const cursor = await insert(editor, left, closing);
      if (!cursor) continue;
      this.overtype.watch(document, cursor, closing);
      return true;
    }
    return false;
  }
}
