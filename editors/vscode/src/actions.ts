/** The commands that ask something of the server. */
import { commands, ProgressLocation, window } from "vscode";

import { inform, reason, warn } from "./messages.ts";
import { type Program, runDoctor } from "./program.ts";
import * as protocol from "./protocol.ts";
import type { Reports } from "./reports.ts";
import type { Server } from "./server.ts";

function cursor({ running: client }: Server) {
  const editor = window.activeTextEditor;
  return editor && client?.code2ProtocolConverter.asTextDocumentPositionParams(editor.document, editor.selection.active);
}

export async function dismiss(server: Server): Promise<void> {
  const at = cursor(server);
  await commands.executeCommand("editor.action.inlineSuggest.hide");
  if (at) await server.running?.sendNotification(protocol.dismiss, { textDocument: at.textDocument });
}

export async function explain(server: Server, reports: Reports): Promise<void> {
  const [client, at] = [server.running, cursor(server)];
  if (!client) warn("attune: the server is not running.");
  else if (!at) inform("attune: put the cursor in a file first.");
  else {
    try {
      const options = { location: ProgressLocation.Window, title: "attune: explaining" };
      const { report } = await window.withProgress(options, () => client.sendRequest(protocol.explain, at));
      await reports.show("attune explanation", report);
    } catch (error) {
      warn(`attune: ${reason(error)}`);
    }
  }
}

export async function doctor(program: Program, reports: Reports): Promise<void> {
  const options = { location: ProgressLocation.Notification, title: "attune: running the doctor", cancellable: true };
  await window.withProgress(options, async (_, token) => {
    const running = new AbortController();
    token.onCancellationRequested(() => {
      running.abort();
    });
    const findings = await runDoctor(program, running.signal);
    if (!token.isCancellationRequested) await reports.show("attune doctor", findings);
  });
}
