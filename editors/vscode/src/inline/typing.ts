/** Works out what VS Code's auto-closing would do if a text were typed key by key. */

export interface Pair {
  open: string;
  close: string;
  /** The scopes, "string" and "comment", in which it is not closed. */
  notIn: string[];
}

/** How one language is auto-closed under the user's settings. */
export interface ClosingRules {
  pairs: Pair[];
  lineComment: string | undefined;
  /** Whether `pair` is closed when `next` follows the cursor. At the end of a line `next` is empty. */
  closesBefore(pair: Pair, next: string): boolean;
}

/** A text to type at the cursor, with the rest of the cursor's line. */
export interface Typing {
  /** The line up to the cursor. */
  before: string;
  text: string;
  /** The closers just after the cursor that the text may type over. */
  covered: string;
  /** The line after those. */
  rest: string;
}

export interface Effect {
  /** How many characters of `covered` are typed over. */
  typedOver: number;
  /** The pairs that are left open and get a closer, outermost first. `offset` is that of the opener's last character. */
  opened: { offset: number; close: string }[];
  /** All that is added after the cursor: those closers, and the line breaks that Enter would put before a closer. */
  closing: string;
}

interface Opener {
  pair: Pair;
  /** Of its last character, in `before + text`. */
  offset: number;
  /** False where the editor would add no closer, whatever follows. */
  closable: boolean;
}

/** Stands among the openers from a line comment's mark to the end of its line. */
const COMMENT: Pair = { open: "", close: "\n", notIn: [] };

export const isQuote = ({ close }: Pair): boolean => /^['"`]+$/.test(close);

/** The index of the opener that is closed at `offset`, or -1. A closer in a string or a comment closes nothing outside it. */
function closedAt(source: string, offset: number, openers: Opener[]): number {
  for (const [index, { pair }] of [...openers.entries()].reverse()) {
    if (source.startsWith(pair.close, offset)) return index;
    if (isQuote(pair) || pair === COMMENT) break;
  }
  return -1;
}

function openedAt(source: string, offset: number, openers: Opener[], rules: ClosingRules): Opener | undefined {
  const inString = openers.some(({ pair }) => isQuote(pair));
  const inComment = openers.some(({ pair }) => pair === COMMENT);
  const previous = source.charAt(offset - 1);
  if (!inString && !inComment && rules.lineComment && source.startsWith(rules.lineComment, offset) && !previous.trim()) {
    return { pair: COMMENT, offset, closable: false };
  }

  const matching = rules.pairs.filter(({ open }) => source.endsWith(open, offset + 1));
  const [pair] = matching.toSorted((a, b) => b.open.length - a.open.length);
  if (!pair) return undefined;
  if (inString && (isQuote(pair) || pair.notIn.includes("string"))) return undefined;
  if (inComment && pair.notIn.includes("comment")) return undefined;
  // A character literal, in a language whose single quotes are no pair.
  if (previous === "'" && source[offset + 1] === "'") return undefined;

  const afterWord = /[\p{L}\p{N}_]/u.test(previous);
  if (pair.open === "'" && afterWord) return undefined;
  const joined = (pair.open === '"' && afterWord) || (isQuote(pair) && previous === pair.close);
  return { pair, offset, closable: !joined };
}

/** Enter between a pair puts the closer on a line of its own, at the opener's indent. Gives that line's start, if any. */
function breakAfter(source: string, { pair, offset }: Opener): string {
  if (isQuote(pair) || !/^[ \t]*\n/.test(source.slice(offset + 1))) return "";
  const line = source.slice(source.lastIndexOf("\n", offset) + 1);
  return `\n${/^[ \t]*/.exec(line)?.[0] ?? ""}`;
}

/** Goes through the line and the text, and gives the openers that are still open at the end. */
function scan({ before, text, covered }: Typing, rules: ClosingRules): { openers: Opener[]; typedOver: number } {
  const source = before + text;
  const openers: Opener[] = [];
  let typedOver = 0;
  for (let offset = 0; offset < source.length; offset++) {
    // Brackets that the text opens come between the cursor and the closers that were there.
    const unblocked = openers.every((opener) => opener.offset < before.length || opener.pair === COMMENT);
    const closer = /^\s*\S/.exec(covered.slice(typedOver))?.[0];
    if (offset >= before.length && unblocked && closer && source.startsWith(closer, offset)) typedOver += closer.length;

    const closed = closedAt(source, offset, openers);
    if (closed >= 0) {
      const [opener] = openers.splice(closed);
      offset += (opener?.pair.close.length ?? 1) - 1;
    } else if (source[offset] === "\\") {
      offset++;
    } else {
      const opener = openedAt(source, offset, openers, rules);
      if (opener) openers.push(opener);
    }
  }
  return { openers, typedOver };
}

export function effectOf(typing: Typing, rules: ClosingRules): Effect {
  const { before, text, covered, rest } = typing;
  const source = before + text;
  const { openers, typedOver } = scan(typing, rules);
  const following = covered.slice(typedOver) + rest;

  const enclosing = openers.findLast(({ offset }) => offset < before.length);
  let closing = enclosing && following.startsWith(enclosing.pair.close) ? breakAfter(source, enclosing) : "";
  const opened: Effect["opened"] = [];
  for (const opener of openers) {
    const { pair, offset, closable } = opener;
    const next = opened.at(-1)?.close.charAt(0) ?? following.charAt(0);
    if (offset < before.length || !closable || !rules.closesBefore(pair, next)) continue;
    opened.push({ offset: offset - before.length, close: pair.close });
    closing = breakAfter(source, opener) + pair.close + closing;
  }
  return { typedOver, opened, closing };
}
