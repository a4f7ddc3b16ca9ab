/** Joins the parts together. */
import { commands, type ExtensionContext, StatusBarAlignment, window, workspace } from "vscode";

import { dismiss, doctor, explain } from "./actions.ts";
import { findProgram } from "./program.ts";
import { Reports } from "./reports.ts";
import { search } from "./search.ts";
import { Server } from "./server.ts";
import { toggleLanguage, togglePause } from "./settings.ts";
import { showMenu, showStatus } from "./status-item.ts";

let active: Server | undefined;

export async function activate({ extension, extensionPath, subscriptions }: ExtensionContext): Promise<void> {
  const log = window.createOutputChannel("attune", { log: true });
  const server = (active = new Server(extensionPath, log));
  const reports = new Reports();
  const item = window.createStatusBarItem("status", StatusBarAlignment.Right);
  item.name = "attune";
  item.command = "attune.menu";
  const refresh = () => {
    showStatus(item, server.status);
  };

  // The client itself registers the server's commands: record, scaffold, statistics and summary.
  const handlers: Record<string, () => unknown> = {
    "attune.dismiss": () => dismiss(server),
    "attune.doctor": () => doctor(findProgram(extensionPath), reports),
    "attune.explain": () => explain(server, reports),
    "attune.menu": () => showMenu(server.status),
    "attune.openSettings": () => commands.executeCommand("workbench.action.openSettings", `@ext:${extension.id}`),
    "attune.restart": () => server.restart(),
    "attune.search": () => {
      search(server);
    },
    "attune.showLog": () => {
      log.show();
    },
    "attune.toggle": togglePause,
    "attune.toggleLanguage": () => window.activeTextEditor && toggleLanguage(window.activeTextEditor.document.languageId),
  };
  subscriptions.push(
    log,
    item,
    ...Object.entries(handlers).map(([id, handler]) => commands.registerCommand(id, handler)),
    workspace.registerTextDocumentContentProvider(Reports.scheme, reports),
    server.onDidChangeStatus(refresh),
    window.onDidChangeActiveTextEditor(refresh),
    // Changing a document's language opens it anew.
    workspace.onDidOpenTextDocument(refresh),
    workspace.onDidChangeConfiguration(async (change) => {
      if (!change.affectsConfiguration("attune")) return;
      await (change.affectsConfiguration("attune.path") ? server.restart() : server.sendSettings());
      refresh();
    }),
  );
  refresh();
  await server.restart();
}

export async function deactivate(): Promise<void> {
  await active?.stop();
}
