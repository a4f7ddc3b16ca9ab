/** The commands that ask something of the server. */
import { ProgressLocation, window } from "vscode";
import { ExecuteCommandRequest } from "vscode-languageclient/node";

import type { GhostText } from "./inline/ghost-text.ts";
import { inform, reason, warn } from "./messages.ts";
import { type Program, runDoctor } from "./program.ts";
import * as protocol from "./protocol.ts";
import type { Reports } from "./reports.ts";
import type { Server } from "./server.ts";
import { activeDocumentStatus } from "./status-item.ts";

export async function dismiss(server: Server, ghostText: GhostText): Promise<void> {
  const editor = window.activeTextEditor;
  // The ghost text may be another extension's.
  if (editor && ghostText.shownIn(editor)) server.notify(protocol.dismiss, { textDocument: protocol.identify(editor.document) });
  await ghostText.hide();
}

export async function explain(server: Server, ghostText: GhostText, reports: Reports): Promise<void> {
  const client = server.require();
  const editor = window.activeTextEditor;
  if (!client) return;
  if (!editor) {
    inform("attune: put the cursor in a file first.");
    return;
  }
  const cursor = client.code2ProtocolConverter.asTextDocumentPositionParams(editor.document, editor.selection.active);
  const params = { ...cursor, text: ghostText.shownIn(editor)?.text };
  try {
    const options = { location: ProgressLocation.Window, title: "attune: explaining" };
    const { report } = await window.withProgress(options, () => client.sendRequest(protocol.explain, params));
    await reports.show("attune explanation", report);
  } catch (error) {
    warn(`attune: ${reason(error)}`);
  }
}

/** Runs one of the server's own commands on the active document. The server shows the outcome. */
export async function runOnServer(server: Server, command: "attune.record" | "attune.statistics"): Promise<void> {
  const document = window.activeTextEditor?.document;
  const params = { command, arguments: document ? [{ textDocument: protocol.identify(document) }] : [] };
  try {
    await server.require()?.sendRequest(ExecuteCommandRequest.type, params);
  } catch (error) {
    warn(`attune: ${reason(error)}`);
  }
}

/** What the doctor cannot see from a process of its own: this window's server, and the active document. */
async function windowFindings(server: Server): Promise<string> {
  const status = await activeDocumentStatus(server);
  if (server.status.phase === "stopped") return `This window: ${server.status.message}\n\n`;
  return status?.message ? `This document: ${status.message}\n\n` : "";
}

export async function doctor(server: Server, program: Program, reports: Reports): Promise<void> {
  const options = { location: ProgressLocation.Notification, title: "attune: running the doctor", cancellable: true };
  await window.withProgress(options, async (_, token) => {
    const running = new AbortController();
    token.onCancellationRequested(() => {
      running.abort();
    });
    const findings = await Promise.all([windowFindings(server), runDoctor(program, running.signal)]);
    if (!token.isCancellationRequested) await reports.show("attune doctor", findings.join(""));
  });
}
