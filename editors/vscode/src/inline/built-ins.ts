/**
 * Stands in for some of VS Code's own commands. An extension is not told of a partial accept or of cycling, and the
 * latest registration of a command wins. So this catches the default keys, the user's own and the toolbar alike.
 */
import { commands, type Disposable } from "vscode";

export const ACCEPT_WORD = "editor.action.inlineSuggest.acceptNextWord";
export const ACCEPT_LINE = "editor.action.inlineSuggest.acceptNextLine";
export const TRIGGER = "editor.action.inlineSuggest.trigger";
export const SHOW_NEXT = "editor.action.inlineSuggest.showNext";
export const SHOW_PREVIOUS = "editor.action.inlineSuggest.showPrevious";

export class BuiltIns {
  private readonly registrations = new Map<string, Disposable>();

  constructor(private readonly handlers: Record<string, (options?: unknown) => Promise<void>>) {}

  takeOver(): void {
    for (const [id, handler] of Object.entries(this.handlers)) {
      try {
        if (!this.registrations.has(id)) this.registrations.set(id, commands.registerCommand(id, handler));
      } catch {
        // Another extension stands in for this one already.
      }
    }
  }

  release(): void {
    for (const registration of this.registrations.values()) registration.dispose();
    this.registrations.clear();
  }

  /** Runs VS Code's own command. */
  async runOriginal(id: string, options?: unknown): Promise<void> {
    const wasTakenOver = this.registrations.size > 0;
    this.release();
    const finished = commands.executeCommand(id, options);
    // At once, since the key may be pressed again before the command has finished.
    if (wasTakenOver) this.takeOver();
    await finished;
  }
}
