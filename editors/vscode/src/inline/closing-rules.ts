/** Reads a language's pairs from the extension that declares them, since no API gives them, and the user's settings. */
import { readFileSync } from "node:fs";
import { join } from "node:path";

import { parse } from "jsonc-parser";
import { extensions, type TextDocument, workspace } from "vscode";

import { type ClosingRules, isQuote, type Pair } from "./typing.ts";

/** The parts of a language-configuration.json that matter here. */
interface Language {
  autoClosingPairs?: ([string, string] | { open: string; close: string; notIn?: string[] })[];
  brackets?: [string, string][];
  autoCloseBefore?: string;
  comments?: { lineComment?: string | { comment: string } | null; blockComment?: [string, string] | null };
}

interface Manifest {
  contributes?: { languages?: { id: string; configuration?: string }[] };
}

/** For a language whose extension is out of sight, as in a remote window it may be. */
const COMMON: Language = {
  autoClosingPairs: [["(", ")"], ["[", "]"], ["{", "}"], ['"', '"'], { open: "'", close: "'", notIn: ["comment"] }],
};

/** What may follow the cursor, where the language does not say. */
const BEFORE_QUOTES = ";:.,=}])> \t";
const BEFORE_BRACKETS = `'"\`${BEFORE_QUOTES}`;

const languages = new Map<string, Language>();

function readLanguage(languageId: string): Language {
  const found: Language = {};
  for (const { extensionPath, packageJSON } of extensions.all) {
    for (const { id, configuration } of (packageJSON as Manifest | undefined)?.contributes?.languages ?? []) {
      if (id !== languageId || !configuration) continue;
      try {
        Object.assign(found, parse(readFileSync(join(extensionPath, configuration), "utf8")));
      } catch {
        // VS Code does without a file that it cannot read, too.
      }
    }
  }
  return (found.autoClosingPairs ?? found.brackets) ? found : COMMON;
}

function pairsOf({ autoClosingPairs, brackets }: Language): Pair[] {
  return (autoClosingPairs ?? brackets ?? [])
    .map((pair) => (Array.isArray(pair) ? { open: pair[0], close: pair[1], notIn: [] } : { notIn: [], ...pair }))
    .filter(({ open, close }) => open && close);
}

export function closingRules(document: TextDocument): ClosingRules {
  const language = languages.get(document.languageId) ?? readLanguage(document.languageId);
  languages.set(document.languageId, language);
  const pairs = pairsOf(language);
  const { lineComment, blockComment } = language.comments ?? {};
  const settings = workspace.getConfiguration("editor", document);

  function settingFor(pair: Pair): string | undefined {
    if (isQuote(pair)) return settings.get("autoClosingQuotes");
    if (blockComment && pair.open.includes(blockComment[0])) return settings.get("autoClosingComments");
    return settings.get("autoClosingBrackets");
  }

  function closesBefore(pair: Pair, next: string): boolean {
    const setting = settingFor(pair);
    if (setting === "never") return false;
    const beforeCloser = pairs.some(({ open, close }) => close === next && open !== next);
    if (setting === "always" || beforeCloser || !next.trim()) return true;
    if (setting === "beforeWhitespace") return false;
    return (language.autoCloseBefore ?? (isQuote(pair) ? BEFORE_QUOTES : BEFORE_BRACKETS)).includes(next);
  }

  return { pairs, closesBefore, lineComment: typeof lineComment === "string" ? lineComment : lineComment?.comment };
}
