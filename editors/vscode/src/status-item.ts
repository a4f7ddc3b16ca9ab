/** The item in the status bar, which says what the server will do for the active document. */
import { type Disposable, StatusBarAlignment, ThemeColor, window } from "vscode";

import { SCHEMES } from "./connection.ts";
import type { DocumentStatus, Status } from "./protocol.ts";
import type { Server, ServerStatus } from "./server.ts";
import { isPaused } from "./settings.ts";

/** An edit can take a document past the size limit, so it is asked about again once the typing has rested this long. */
const REST_MS = 1000;

export interface Look {
  icon: string;
  label: string;
  detail: string;
}

function lookOfPhase({ phase, message, percent }: Status): Look {
  switch (phase) {
    case "idle":
      return { icon: "circle-outline", label: "idle", detail: "The model loads when it is first needed." };
    case "loading": {
      const label = percent === null ? phase : `${message.replace(/ .*/, "").toLowerCase()} ${String(percent)}%`;
      return { icon: "loading~spin", label, detail: `${message}. Until then, suggestions come from your project.` };
    }
    case "learning":
      return { icon: "mortar-board", label: phase, detail: "Suggesting, and adapting to this file." };
    case "ready":
      return { icon: "check", label: phase, detail: "Suggesting." };
    case "fault":
      return { icon: "warning", label: phase, detail: message };
  }
}

function lookOf(status: ServerStatus, document: DocumentStatus | undefined): Look {
  if (status.phase === "starting") return { icon: "loading~spin", label: "starting", detail: "The server is starting." };
  if (status.phase === "stopped") return { icon: "error", label: "stopped", detail: `${status.message} Restart it from the menu.` };
  if (document?.reason === "paused") return { icon: "debug-pause", label: "paused", detail: document.message };
  if (document && !document.suggests) return { icon: "circle-slash", label: "off", detail: document.message };
  const look = lookOfPhase(status);
  const details = [look.detail, document?.message, status.device && `Device: ${status.device}.`, status.warning];
  return { ...look, detail: details.filter(Boolean).join(" ") };
}

/** Only the server knows the config file, so it is asked even when the editor's settings seem to tell. */
export async function activeDocumentStatus(server: Server): Promise<DocumentStatus | undefined> {
  const document = window.activeTextEditor?.document;
  const status = await server.documentStatus(document);
  if (status?.reason === "paused" || (document && SCHEMES.includes(document.uri.scheme))) return status;
  if (isPaused()) return { suggests: false, reason: "paused", message: "Suggestions are paused. Resume them from the menu." };
  if (!document) return undefined;
  return { suggests: false, reason: "notOpen", message: "Only files, untitled documents and notebook cells get suggestions." };
}

export class StatusItem implements Disposable {
  look = lookOf({ phase: "starting" }, undefined);
  private readonly item = window.createStatusBarItem("status", StatusBarAlignment.Right);
  private latestRefresh = 0;
  private restTimer: NodeJS.Timeout | undefined;

  constructor(private readonly server: Server) {
    this.item.name = "attune";
    this.item.command = "attune.menu";
  }

  async refresh(): Promise<void> {
    const refresh = ++this.latestRefresh;
    const document = await activeDocumentStatus(this.server);
    if (refresh !== this.latestRefresh) return;
    this.look = lookOf(this.server.status, document);
    const { icon, label, detail } = this.look;
    this.item.text = `$(${icon}) attune: ${label}`;
    this.item.tooltip = detail;
    const isWrong = label === "fault" || label === "stopped";
    this.item.backgroundColor = isWrong ? new ThemeColor("statusBarItem.warningBackground") : undefined;
    this.item.show();
  }

  refreshAtRest(): void {
    clearTimeout(this.restTimer);
    this.restTimer = setTimeout(() => void this.refresh(), REST_MS);
  }

  dispose(): void {
    clearTimeout(this.restTimer);
    this.item.dispose();
  }
}
