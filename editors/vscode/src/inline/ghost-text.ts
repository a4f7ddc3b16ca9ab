/** Hands suggestions to VS Code, and keeps track of which one it shows, which no API tells. */
import {
  commands,
  EventEmitter,
  type InlineCompletionContext,
  type InlineCompletionItem,
  InlineCompletionTriggerKind,
  type Position,
  type SelectedCompletionInfo,
  type TextDocument,
  type TextEditor,
  window,
} from "vscode";

import { TRIGGER } from "./built-ins.ts";
import { closingRules } from "./closing-rules.ts";
import { continuesEntry, exactItem, fromItem, placeOf, plainItem } from "./items.ts";
import { addsText, type Place, startOf, type Suggestion, typedAlong } from "./suggestion.ts";
import { type ClosingRules, effectOf } from "./typing.ts";

/** VS Code runs it after it has accepted an item whole, with the offer and the suggestion. */
export const DID_ACCEPT = "attune.didAccept";

/** One answer to VS Code. */
export interface Offer {
  readonly document: TextDocument;
  readonly line: number;
  readonly suggestions: Suggestion[];
  /** The entry selected in VS Code's own menu, if that is open. */
  readonly entry: SelectedCompletionInfo | undefined;
  /** The document's version, if the user asked for this offer. Until it changes, VS Code cycles without asking again. */
  readonly invokedAt: number | undefined;
  /** Which suggestion is shown. */
  index: number;
  /** How far the user has typed along. */
  typed: Place;
  accepted: boolean;
}

/** Gives the server's items, or undefined if VS Code no longer waits for them. */
export type AskServer = () => Promise<InlineCompletionItem[] | undefined>;

function advance(offer: Offer, steps: number): void {
  const { length } = offer.suggestions;
  // With the menu open, VS Code goes on showing the first.
  if (!offer.entry && length > 0) offer.index = (((offer.index + steps) % length) + length) % length;
}

/** A snippet would drop all cursors but one. So with several, a suggestion stops before a bracket that it leaves open. */
function forSeveralCursors(suggestion: Suggestion, rules: ClosingRules): Suggestion {
  return startOf(suggestion, effectOf(suggestion, rules).opened[0]?.offset ?? Infinity, rules);
}

export class GhostText {
  private current: Offer | undefined;
  /** What to answer in place of the server, until the document changes or the cursor moves. */
  private prepared: { document: TextDocument; version: number; position: Position; suggestions: Suggestion[] } | undefined;
  /** How far the user has cycled while VS Code is still asking for the alternatives, and at which version of the text. */
  private cycled: { steps: number; version: number | undefined } | undefined;
  private readonly changes = new EventEmitter<Offer | undefined>();
  readonly onDidChangeOffer = this.changes.event;

  get offer(): Offer | undefined {
    return this.current;
  }

  /** The suggestion that shows at the cursor, or did until the editor lost the focus, less what has been typed of it. */
  shownIn({ document, selection }: TextEditor): Suggestion | undefined {
    const offer = this.current;
    const suggestion = offer?.suggestions[offer.index];
    if (!suggestion || offer.document !== document || offer.line !== selection.active.line) return undefined;
    const left = typedAlong(suggestion, placeOf(document, selection.active), closingRules(document));
    return left && addsText(left) ? left : undefined;
  }

  async provide(
    document: TextDocument,
    position: Position,
    { selectedCompletionInfo: entry, triggerKind }: InlineCompletionContext,
    askServer: AskServer,
  ): Promise<InlineCompletionItem[]> {
    const { version } = document;
    const rules = closingRules(document);
    const typed = placeOf(document, position);
    const editor = window.activeTextEditor?.document === document ? window.activeTextEditor : undefined;
    const invokedAt = triggerKind === InlineCompletionTriggerKind.Invoke ? version : undefined;
    // The request for the last key can come after the user has cycled.
    if (this.cycled?.version !== version) this.cycled = undefined;

    let suggestions = this.preparedAt(document, position);
    if (!suggestions) {
      const items = await askServer();
      if (!items || document.version !== version) return [];
      const answer = items.map((item) => fromItem(item, typed, rules));
      // An accept's own edit makes VS Code ask, maybe before what is left of the suggestion has been prepared.
      suggestions = this.preparedAt(document, position);
      suggestions ??= editor && invokedAt !== undefined ? this.withShownFirst(editor, answer) : answer;
    }

    const hasOneCursor = !editor || editor.selections.length === 1;
    if (!hasOneCursor) suggestions = suggestions.map((suggestion) => forSeveralCursors(suggestion, rules));
    suggestions = suggestions.filter((suggestion) => addsText(suggestion) && (!entry || continuesEntry(suggestion, entry)));

    const offer: Offer = { document, line: position.line, suggestions, entry, invokedAt, index: 0, typed, accepted: false };
    if (invokedAt !== undefined) {
      advance(offer, this.cycled?.steps ?? 0);
      this.cycled = undefined;
    }
    this.set(suggestions.length > 0 ? offer : undefined);
    // An item survives the accepting of the menu's entry only if its range takes in the entry's.
    const start = entry?.range.start.character ?? position.character;
    return suggestions.map((suggestion) => {
      const item = hasOneCursor ? exactItem(suggestion, offer.line, start, rules) : plainItem(suggestion, offer.line, start);
      item.command = { title: "", command: DID_ACCEPT, arguments: [offer, suggestion] };
      return item;
    });
  }

  /** Follows VS Code, which is about to show the suggestion that is `step` further on. */
  cycle(step: 1 | -1): void {
    const offer = this.current;
    const version = offer?.document.version;
    if (offer && offer.invokedAt === version) advance(offer, step);
    else this.cycled = { steps: (this.cycled?.steps ?? 0) + step, version };
  }

  /** Shows these at the cursor, and waits until they do. With none, the server is asked, and not waited for. */
  async show({ document, selection }: TextEditor, suggestions: Suggestion[]): Promise<void> {
    const shown = commands.executeCommand(TRIGGER, { explicit: false });
    if (suggestions.length === 0) return;
    const prepared = { document, version: document.version, position: selection.active, suggestions };
    this.prepared = prepared;
    await shown;
    if (this.prepared === prepared) this.prepared = undefined;
  }

  async hide(): Promise<void> {
    this.forget();
    await commands.executeCommand("editor.action.inlineSuggest.hide");
  }

  forget(): void {
    this.prepared = undefined;
    this.cycled = undefined;
    this.set(undefined);
  }

  /** When VS Code asks for more, it keeps what it shows and puts that first. This gives the order that it will have. */
  private withShownFirst(editor: TextEditor, suggestions: Suggestion[]): Suggestion[] {
    const shown = this.shownIn(editor);
    return shown ? [shown, ...suggestions.filter(({ text }) => text !== shown.text)] : suggestions;
  }

  private preparedAt(document: TextDocument, position: Position): Suggestion[] | undefined {
    const { prepared } = this;
    const holds = prepared?.document === document && prepared.version === document.version && prepared.position.isEqual(position);
    return holds ? prepared.suggestions : undefined;
  }

  private set(offer: Offer | undefined): void {
    if (offer === this.current) return;
    this.current = offer;
    this.changes.fire(offer);
  }
}
