/** Turns the server's items into suggestions, and suggestions into items that VS Code accepts as if they were typed. */
import { InlineCompletionItem, type Position, Range, type SelectedCompletionInfo, type TextDocument } from "vscode";

import { snippetOf } from "./insert.ts";
import { type Place, type Suggestion, suggestionAt } from "./suggestion.ts";
import { type ClosingRules, effectOf } from "./typing.ts";

export function placeOf(document: TextDocument, position: Position): Place {
  const { line, character } = document.validatePosition(position);
  const { text } = document.lineAt(line);
  return { before: text.slice(0, character), after: text.slice(character) };
}

/** The server's range starts at the word being typed, and ends after the closers that its text may type over. */
export function fromItem({ insertText, range }: InlineCompletionItem, place: Place, rules: ClosingRules): Suggestion {
  const { before, after } = place;
  const lead = before.length - (range?.start.character ?? before.length);
  const covered = (range?.end.character ?? before.length) - before.length;
  const text = typeof insertText === "string" ? insertText : insertText.value;
  return suggestionAt(place, text.slice(lead).replace(/\r\n?/g, "\n"), after.slice(0, covered), rules);
}

/** While its own menu is open, VS Code shows only a suggestion that continues the selected entry. */
export function continuesEntry({ before, text, covered }: Suggestion, entry: SelectedCompletionInfo): boolean {
  const { start, end } = entry.range;
  return (before + text).startsWith(entry.text, start.character) && end.character <= before.length + covered.length;
}

/** An item of plain text whose range begins at the column `start`. */
export function plainItem({ before, text, covered }: Suggestion, line: number, start: number): InlineCompletionItem {
  return new InlineCompletionItem(before.slice(start) + text, new Range(line, start, line, before.length + covered.length));
}

/**
 * An item that needs no mending once accepted, so that no key can come between the accept and its mending.
 *
 * Plain text cannot close brackets after the cursor. VS Code also leaves the cursor before any ending that the text
 * shares with what it replaces, such as an auto-closed bracket. A snippet says where the cursor goes.
 */
export function exactItem(suggestion: Suggestion, line: number, start: number, rules: ClosingRules): InlineCompletionItem {
  const { before, text, covered } = suggestion;
  const { closing } = effectOf(suggestion, rules);
  const last = text.slice(-1);
  const sharesEnding = (before.slice(start) + covered).endsWith(last);
  // Typing along may yet auto-close a bracket or a quote, which the item then covers.
  const mayShareEnding = !text.includes("\n") && rules.pairs.some(({ close }) => close === last);
  if (!closing && !sharesEnding && !mayShareEnding) return plainItem(suggestion, line, start);
  return new InlineCompletionItem(...snippetOf(suggestion, closing, line, start));
}
