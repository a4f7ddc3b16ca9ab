/** Joins the parts together. */
import { commands, type ExtensionContext, window, workspace } from "vscode";
import type { Middleware, TextDocumentPositionParams } from "vscode-languageclient/node";

import { dismiss, doctor, explain, runOnServer } from "./actions.ts";
import { compose } from "./compose.ts";
import { GhostText } from "./inline/ghost-text.ts";
import { registerInline } from "./inline/index.ts";
import { showMenu, toggleLanguage, togglePause } from "./menu.ts";
import { findProgram } from "./program.ts";
import { Reports } from "./reports.ts";
import { search } from "./search.ts";
import { Server } from "./server.ts";
import { StatusItem } from "./status-item.ts";

let active: Server | undefined;

/** `didOpen` is called once the server has been told of a document, or of its new language. */
function middlewareOf(ghostText: GhostText, didOpen: () => void): Middleware {
  return {
    provideInlineCompletionItems: (document, position, context, token, next) =>
      ghostText.provide(document, position, context, async () => {
        const answer = (await next(document, position, context, token)) ?? [];
        if (token.isCancellationRequested) return undefined;
        return Array.isArray(answer) ? answer : answer.items;
      }),
    didOpen: (document, next) => next(document).then(didOpen),
    notebooks: {
      didOpen: (notebook, cells, next) => next(notebook, cells).then(didOpen),
      didChange: (event, next) => (event.cells?.structure ? next(event).then(didOpen) : next(event)),
    },
  };
}

export async function activate({ extension, extensionPath, subscriptions }: ExtensionContext): Promise<void> {
  const log = window.createOutputChannel("attune", { log: true });
  const refresh = (): void => void item.refresh();
  const ghostText = new GhostText();
  const server = new Server(extensionPath, middlewareOf(ghostText, refresh), log);
  const item = new StatusItem(server);
  const reports = new Reports();
  active = server;

  // Only a code action passes an argument: the place that it was offered for.
  const handlers: Record<string, (place?: TextDocumentPositionParams) => unknown> = {
    "attune.dismiss": () => dismiss(server, ghostText),
    "attune.doctor": () => doctor(server, findProgram(extensionPath), reports),
    "attune.explain": () => explain(server, ghostText, reports),
    "attune.menu": () => showMenu(server, item),
    "attune.openSettings": () => commands.executeCommand("workbench.action.openSettings", `@ext:${extension.id}`),
    "attune.record": () => runOnServer(server, "attune.record"),
    "attune.restart": () => server.restart(),
    "attune.scaffold": (place) => compose(server, "attune.scaffold", place),
    "attune.search": () => {
      search(server);
    },
    "attune.showLog": () => {
      log.show();
    },
    "attune.statistics": () => runOnServer(server, "attune.statistics"),
    "attune.summary": (place) => compose(server, "attune.summary", place),
    "attune.toggle": () => togglePause(server),
    "attune.toggleLanguage": () => toggleLanguage(server),
  };
  subscriptions.push(
    log,
    item,
    ...Object.entries(handlers).map(([id, handler]) => commands.registerCommand(id, handler)),
    ...registerInline(server, ghostText),
    workspace.registerTextDocumentContentProvider(Reports.scheme, reports),
    server.onDidChangeStatus(refresh),
    window.onDidChangeActiveTextEditor(refresh),
    workspace.onDidChangeTextDocument(({ document }) => {
      if (document === window.activeTextEditor?.document) item.refreshAtRest();
    }),
    workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("attune.path")) await server.restart();
      else if (change.affectsConfiguration("attune")) server.sendSettings();
    }),
  );
  await server.restart();
}

export async function deactivate(): Promise<void> {
  await active?.stop();
}
