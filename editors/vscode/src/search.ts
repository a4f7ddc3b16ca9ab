/** Search by description, in a picker that asks the server at every key. */
import { type QuickPickItem, Range, Uri, window, workspace } from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";

import { reason, warn } from "./messages.ts";
import * as protocol from "./protocol.ts";
import type { Server } from "./server.ts";

const TITLE = "attune: search by description";

interface Entry extends QuickPickItem {
  hit?: protocol.Hit;
}

interface Page {
  title: string;
  items: Entry[];
}

/** One line in which `$(name)` stays text, where a picker would draw an icon. */
const plain = (text: string): string => text.replace(/\s+/g, " ").trim().replaceAll("$(", "$\u200b(");

const remark = (text: string): Entry => ({ label: plain(text), alwaysShow: true });

function entry(hit: protocol.Hit): Entry {
  const { uri, range } = hit.location;
  return {
    label: plain(hit.name),
    description: plain(`${workspace.asRelativePath(Uri.parse(uri))}:${String(range.start.line + 1)}`),
    detail: plain(hit.summary || hit.excerpt),
    alwaysShow: true,
    hit,
  };
}

async function find(client: LanguageClient, query: string): Promise<Page> {
  if (!/[\p{L}\p{N}]/u.test(query)) return { title: TITLE, items: [] };
  try {
    const { hits, semantic } = await client.sendRequest(protocol.search, { query });
    return {
      title: semantic ? TITLE : `${TITLE} (only words are matched until the index is ready)`,
      items: hits.length > 0 ? hits.map(entry) : [remark("Nothing was found.")],
    };
  } catch (error) {
    return { title: TITLE, items: [remark(reason(error))] };
  }
}

async function open({ location: { uri, range } }: protocol.Hit): Promise<void> {
  const { line, character } = range.start;
  try {
    await window.showTextDocument(Uri.parse(uri), { selection: new Range(line, character, line, character) });
  } catch (error) {
    warn(`attune: ${reason(error)}`);
  }
}

export function search(server: Server): void {
  const client = server.require();
  if (!client) return;
  const picker = window.createQuickPick<Entry>();
  picker.title = TITLE;
  picker.placeholder = "What does the code do?";
  // VS Code honours `sortByLabel`, but its typings lack it. Without it, names that match the query would move up.
  Object.assign(picker, { sortByLabel: false });

  let isOpen = true;
  // One request at a time, so that keys typed during a slow one cost only one more.
  const refresh = async (): Promise<void> => {
    picker.busy = true;
    const query = picker.value;
    const page = await find(client, query);
    if (!isOpen) return;
    if (picker.value === query) Object.assign(picker, page, { busy: false });
    else await refresh();
  };
  picker.onDidChangeValue(async () => {
    if (!picker.busy) await refresh();
  });
  picker.onDidAccept(async () => {
    const hit = picker.selectedItems[0]?.hit;
    if (!hit) return;
    picker.hide();
    await open(hit);
  });
  picker.onDidHide(() => {
    isOpen = false;
    picker.dispose();
  });
  picker.show();
}
