/** The item in the status bar, and the menu that it opens. */
import { commands, type StatusBarItem, ThemeColor, window } from "vscode";

import type { Status } from "./protocol.ts";
import { isOffFor, isPaused } from "./settings.ts";

interface Look {
  icon: string;
  label: string;
  detail: string;
}

function look({ phase, message, percent }: Status): Look {
  const language = window.activeTextEditor?.document.languageId;
  if (isPaused()) return { icon: "debug-pause", label: "paused", detail: "Suggestions are paused." };
  if (language && isOffFor(language)) {
    return { icon: "circle-slash", label: "off", detail: `Suggestions are off for ${language}.` };
  }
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

export function showStatus(item: StatusBarItem, status: Status): void {
  const { icon, label, detail } = look(status);
  item.text = `$(${icon}) attune: ${label}`;
  item.tooltip = [detail, status.device && `Device: ${status.device}.`, status.warning].filter(Boolean).join(" ");
  item.backgroundColor = label === "fault" ? new ThemeColor("statusBarItem.warningBackground") : undefined;
  item.show();
}

export async function showMenu(status: Status): Promise<void> {
  const language = window.activeTextEditor?.document.languageId;
  const forFile = (id: string) => [
    { label: `$(code) Turn ${isOffFor(id) ? "on" : "off"} for ${id}`, command: "attune.toggleLanguage" },
    { label: "$(question) Explain the suggestion", command: "attune.explain" },
  ];
  const entries = [
    { label: isPaused() ? "$(play) Resume" : "$(debug-pause) Pause", command: "attune.toggle" },
    ...(language ? forFile(language) : []),
    { label: "$(search) Search code by description", command: "attune.search" },
    ...(status.phase === "fault" ? [] : [{ label: "$(graph) Show statistics", command: "attune.statistics" }]),
    { label: "$(gear) Open settings", command: "attune.openSettings" },
    { label: "$(pulse) Run doctor", command: "attune.doctor" },
    { label: "$(output) Show log", command: "attune.showLog" },
    { label: "$(debug-restart) Restart server", command: "attune.restart" },
  ];
  const chosen = await window.showQuickPick(entries, { title: "attune", placeHolder: look(status).detail });
  if (chosen) await commands.executeCommand(chosen.command);
}
