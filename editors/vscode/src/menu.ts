/** The menu that the status item opens, and its two switches. */
import { commands, type QuickPickItem, window } from "vscode";

import { inform } from "./messages.ts";
import type { DocumentStatus } from "./protocol.ts";
import type { Server } from "./server.ts";
import { isOffFor, isPaused, setEnabled, setLanguageEnabled } from "./settings.ts";
import { activeDocumentStatus, type StatusItem } from "./status-item.ts";

interface Entry extends QuickPickItem {
  command: string;
}

/** By the editor's settings or by the config file. */
const pausedAnywhere = (status: DocumentStatus | undefined): boolean => isPaused() || status?.reason === "paused";

export async function togglePause(server: Server): Promise<void> {
  await setEnabled(pausedAnywhere(await activeDocumentStatus(server)));
}

export async function toggleLanguage(server: Server): Promise<void> {
  const language = window.activeTextEditor?.document.languageId;
  const status = await activeDocumentStatus(server);
  if (!language) inform("attune: put the cursor in a file of that language first.");
  else if (isOffFor(language)) await setLanguageEnabled(language, true);
  // The config file has turned it off, which no setting here undoes. The message says where.
  else if (status?.reason === "language") inform(`attune: ${status.message}`);
  else await setLanguageEnabled(language, false);
}

export async function showMenu(server: Server, item: StatusItem): Promise<void> {
  const language = window.activeTextEditor?.document.languageId;
  const status = await activeDocumentStatus(server);
  const isRunning = server.running !== undefined;
  const restart = { label: "$(debug-restart) Restart server", command: "attune.restart" };

  const entries: Entry[] = isRunning ? [] : [restart];
  entries.push({ label: pausedAnywhere(status) ? "$(play) Resume" : "$(debug-pause) Pause", command: "attune.toggle" });
  if (language) {
    const isOff = isOffFor(language) || status?.reason === "language";
    entries.push({ label: `$(code) Turn ${isOff ? "on" : "off"} for ${language}`, command: "attune.toggleLanguage" });
  }
  if (isRunning) {
    if (language) entries.push({ label: "$(question) Explain the suggestion", command: "attune.explain" });
    entries.push(
      { label: "$(search) Search code by description", command: "attune.search" },
      { label: "$(graph) Show statistics", command: "attune.statistics" },
    );
  }
  entries.push(
    { label: "$(gear) Open settings", command: "attune.openSettings" },
    { label: "$(pulse) Run doctor", command: "attune.doctor" },
    { label: "$(output) Show log", command: "attune.showLog" },
  );
  if (isRunning) entries.push(restart);

  const chosen = await window.showQuickPick(entries, { title: "attune", placeHolder: item.look.detail });
  if (chosen) await commands.executeCommand(chosen.command);
}
