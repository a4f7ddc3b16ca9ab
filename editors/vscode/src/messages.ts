/** Shows messages that may quote a file's name or text. */
import { commands, window } from "vscode";

/** Notifications turn `[label](target)` into a link, which can run a command. */
const plain = (message: string) => message.replaceAll("](", "] (");

export const reason = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export function inform(message: string): void {
  void window.showInformationMessage(plain(message));
}

/** `ways` maps the title of each button to its command. */
function warnWithWaysOut(message: string, ways: Record<string, string>): void {
  void window.showWarningMessage(plain(message), ...Object.keys(ways)).then(async (title) => {
    const command = title && ways[title];
    if (command) await commands.executeCommand(command);
  });
}

export function warn(message: string): void {
  warnWithWaysOut(message, { "Run Doctor": "attune.doctor" });
}

export function warnStopped(cause: string): void {
  const ways = { "Restart Server": "attune.restart", "Show Log": "attune.showLog", "Run Doctor": "attune.doctor" };
  warnWithWaysOut(`attune: ${cause}`, ways);
}
