/** Inserts scaffolds and doc comments, for the light bulb and the command palette alike. */
import { ProgressLocation, SnippetString, window } from "vscode";
import type { TextDocumentPositionParams } from "vscode-languageclient/node";

import { inform, reason } from "./messages.ts";
import * as protocol from "./protocol.ts";
import type { Server } from "./server.ts";

const COMMANDS = {
  "attune.scaffold": { request: protocol.scaffold, title: "attune: writing a scaffold" },
  "attune.summary": { request: protocol.summary, title: "attune: drafting a doc comment" },
};

/**
 * Runs in place of the server's own command, which shows no progress.
 * `given` is a code action's argument. Without it, the place is the cursor.
 */
export async function compose(
  server: Server,
  command: keyof typeof COMMANDS,
  given?: TextDocumentPositionParams,
): Promise<void> {
  const client = server.require();
  if (!client) return;
  const editor = window.activeTextEditor;
  const cursor = editor && client.code2ProtocolConverter.asTextDocumentPositionParams(editor.document, editor.selection.active);
  if (!cursor || (given && given.textDocument.uri !== cursor.textDocument.uri)) {
    inform("attune: put the cursor in the file first.");
    return;
  }
  const { request, title } = COMMANDS[command];
  const { version } = editor.document;
  try {
    const options = { location: ProgressLocation.Notification, title };
    const { range, text, snippet } = await window.withProgress(options, () => client.sendRequest(request, given ?? cursor));
    const place = client.protocol2CodeConverter.asRange(range);
    if (editor.document.version !== version) inform("attune: the document has changed, so nothing was inserted");
    else if (window.activeTextEditor !== editor) inform("attune: the cursor has left the file, so nothing was inserted");
    else if (command === "attune.scaffold" && snippet) await editor.insertSnippet(new SnippetString(snippet), place);
    else {
      await editor.edit((edit) => {
        edit.insert(place.start, text);
      });
    }
  } catch (error) {
    inform(`attune: ${reason(error)}`);
  }
}
