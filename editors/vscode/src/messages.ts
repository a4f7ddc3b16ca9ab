/** Shows messages that may quote a file's name or text. */
import { commands, window } from "vscode";

/** Notifications turn `[label](target)` into a link, which can run a command. */
const plain = (message: string) => message.replaceAll("](", "] (");

export const reason = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export function inform(message: string): void {
  void window.showInformationMessage(plain(message));
}

export function warn(message: string): void {
  void window.showWarningMessage(plain(message), "Run Doctor").then(async (chosen) => {
    if (chosen) await commands.executeCommand("attune.doctor");
  });
}
