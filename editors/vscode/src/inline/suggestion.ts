/** A suggestion as plain text, and how it shrinks as it is typed or accepted. */
import { type ClosingRules, effectOf, type Typing } from "./typing.ts";

/** Its text types over all of `covered`. */
export type Suggestion = Typing;

/** The cursor's line, split at the cursor. */
export interface Place {
  before: string;
  after: string;
}

/** `text` at a place, where it may type over `closers`. */
export function suggestionAt({ before, after }: Place, text: string, closers: string, rules: ClosingRules): Suggestion {
  const { typedOver } = effectOf({ before, text, covered: closers, rest: after.slice(closers.length) }, rules);
  return { before, text, covered: after.slice(0, typedOver), rest: after.slice(typedOver) };
}

/** What is left of a suggestion once its start has been typed. Undefined if something else has. */
export function typedAlong(suggestion: Suggestion, place: Place, rules: ClosingRules): Suggestion | undefined {
  const { before, text, covered, rest } = suggestion;
  if (place.before === before && place.after === covered + rest) return suggestion;
  const whole = before + text;
  if (!place.before.startsWith(before) || !whole.startsWith(place.before) || !place.after.endsWith(rest)) return undefined;
  const closers = place.after.slice(0, place.after.length - rest.length);
  return suggestionAt(place, whole.slice(place.before.length), closers, rules);
}

/** The first `length` characters of a suggestion. */
export function startOf(suggestion: Suggestion, length: number, rules: ClosingRules): Suggestion {
  const { before, text, covered, rest } = suggestion;
  if (length >= text.length) return suggestion;
  return suggestionAt({ before, after: covered + rest }, text.slice(0, length), covered, rules);
}

/** What is left of a suggestion once `start` has been inserted, which leaves the cursor at `place`. */
export function remainderOf(suggestion: Suggestion, start: Suggestion, place: Place, rules: ClosingRules): Suggestion {
  const ahead = effectOf(start, rules).closing + suggestion.covered.slice(start.covered.length);
  const [closers = "", closersBelow] = ahead.split("\n");
  const text = suggestion.text.slice(start.text.length);
  // Ghost text cannot type over a later line, so it ends above a closer that now stands there.
  const end = closersBelow === undefined ? -1 : text.indexOf(`\n${closersBelow}${suggestion.rest}`);
  return suggestionAt(place, end < 0 ? text : text.slice(0, end), closers, rules);
}

/** Up to the end of the next word, with whatever stands before it. */
export function wordLength(text: string): number {
  return /^.*?[\p{L}\p{M}\p{N}_$]+/su.exec(text)?.[0].length ?? text.length;
}

/** Up to the end of the next line that has any text. */
export function lineLength(text: string): number {
  return /^\s*[^\n]*/.exec(text)?.[0].length ?? text.length;
}

/** Whether there is anything to show, beyond closers that are there already. */
export function addsText({ text, covered }: Suggestion): boolean {
  return text !== covered;
}

/** The characters that accepting puts into the document, not counting the closers that the editor would have added. */
export function charactersSaved({ text, covered }: Suggestion): number {
  return Array.from(text).length - Array.from(covered).length;
}
