/** VS Code with the real VSIX: code-server on loopback, in headless Chromium. */
import { deepEqual, equal, fail, ok } from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { tmpdir } from "node:os";
import { basename, delimiter, dirname, join } from "node:path";
import { after, afterEach } from "node:test";

import { type Browser, chromium, type Locator, type Page } from "playwright-core";

import { ATTEMPT_MS, eventually, PATIENCE_MS } from "./eventually.ts";
import { endTree } from "./processes.ts";
import { binary, type Project, repository, ROW } from "./project.ts";

const QUIET = {
  "workbench.startupEditor": "none",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "chat.disableAIFeatures": true,
  "editor.minimap.enabled": false,
  "files.autoSave": "off",
  "git.enabled": false,
  "typescript.disableAutomaticTypeAcquisition": true,
};

export const KEYS = {
  WORD: "Control+ArrowRight",
  LINE: "Control+Alt+l",
  ASK: "Control+Alt+j",
  UNDO: "Control+z",
  REDO: "Control+Shift+z",
};
/** For the commands that have no key by default. */
const KEYBINDINGS = [
  { key: "ctrl+alt+l", command: "editor.action.inlineSuggest.acceptNextLine" },
  { key: "ctrl+alt+j", command: "editor.action.inlineSuggest.trigger" },
];

const onPath = (program: string): string => execFileSync("sh", ["-c", `command -v ${program}`], { encoding: "utf8" }).trim();

function packageInto(folder: string): string {
  return execFileSync(join(repository, "packaging/vsix"), [binary, folder], { encoding: "utf8", stdio: "pipe" }).trim();
}

function launchBrowser(): Promise<Browser> {
  return chromium.launch({ executablePath: process.env.CHROMIUM ?? onPath("chromium"), args: ["--disable-gpu", "--disable-quic"] });
}

export class VsCode {
  private constructor(
    readonly pid: number,
    private readonly browser: Browser,
    readonly page: Page,
  ) {}

  static async start(project: Project, settings: object = {}): Promise<VsCode> {
    const vsix = process.env.ATTUNE_VSIX ?? packageInto(project.home);
    project.write("code/User/settings.json", JSON.stringify({ ...QUIET, ...settings }));
    project.write("code/User/keybindings.json", JSON.stringify(KEYBINDINGS));
    const folders = ["--user-data-dir", join(project.home, "code"), "--extensions-dir", join(project.home, "extensions")];
    // code-server needs the Node.js that was installed beside it.
    const PATH = [dirname(onPath("code-server")), process.env.PATH].join(delimiter);
    const env = { ...project.env, PATH, EXTENSIONS_GALLERY: "{}" };
    execFileSync("code-server", [...folders, "--install-extension", vsix], { env, stdio: "pipe" });

    const local = ["--auth", "none", "--bind-addr", "127.0.0.1:0", "--disable-telemetry", "--disable-update-check"];
    const browser = await launchBrowser();
    const page = await browser.newPage({ viewport: { width: 1100, height: 700 } });
    page.setDefaultTimeout(PATIENCE_MS);
    const server = spawn("code-server", [...folders, ...local, "--disable-workspace-trust", "--disable-proxy"], { env });
    let log = "";
    for (const stream of [server.stdout, server.stderr]) stream.on("data", (chunk: Buffer) => (log += chunk.toString()));
    ok(server.pid);
    const code = new VsCode(server.pid, browser, page);
    try {
      const address = await eventually(() => /http:\/\/127\.0\.0\.1:\d+/.exec(log)?.[0] ?? fail(log));
      await page.goto(`${address}/?folder=${project.folder}`);
      await code.status(/attune/).waitFor();
      return code;
    } catch (error) {
      await code.close();
      throw error;
    }
  }

  status(text: RegExp): Locator {
    return this.page.locator('.statusbar-item[id="attune.attune.status"]', { hasText: text });
  }

  async pick(label: string): Promise<void> {
    await this.page.locator(".quick-input-list .monaco-list-row", { hasText: label }).first().click();
  }

  /** Chooses from the status item's menu. */
  async menu(label: string): Promise<void> {
    await this.status(/attune/).click();
    // The last list may still be fading out.
    await this.page.locator(".quick-input-title", { hasText: /^attune$/ }).waitFor();
    await this.pick(label);
  }

  /** Runs a command from the palette. */
  async run(title: string): Promise<void> {
    await this.page.keyboard.press("F1");
    await this.page.locator(".quick-input-box input").fill(`>${title}`);
    await this.pick(title);
  }

  /** Opens a file of any kind. `suffix` may name a line. */
  async find(file: string, suffix = ""): Promise<void> {
    await this.page.keyboard.press("Control+p");
    await this.page.locator(".quick-input-box input").fill(file + suffix);
    await this.pick(basename(file));
  }

  /** Opens a text file with the cursor at the end of a line. */
  async open(file: string, row = ROW): Promise<void> {
    await this.find(file, `:${String(row)}`);
    await this.page.locator(`.monaco-editor.focused[data-uri$="${basename(file)}"]`).waitFor();
    await this.page.locator(".statusbar-item", { hasText: `Ln ${String(row)},` }).waitFor();
    await this.page.keyboard.press("End");
  }

  async press(...keys: string[]): Promise<void> {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  async cursor(): Promise<{ row: number; column: number }> {
    const shown = await this.page.locator('.statusbar-item[id="status.editor.selection"]').textContent();
    const [, row, column] = /Ln (\d+), Col (\d+)/.exec(shown ?? "") ?? [];
    return { row: Number(row), column: Number(column) };
  }

  async cursorIsAt(row: number, column: number): Promise<void> {
    await eventually(async () => {
      deepEqual(await this.cursor(), { row, column });
    });
  }

  /** Waits until VS Code's own menu is open, with `entry` selected. */
  async selects(entry: string): Promise<void> {
    const name = this.page.locator(".suggest-widget.visible .monaco-list-row.focused .label-name");
    const selected = name.filter({ hasText: new RegExp(`^${RegExp.escape(entry)}$`) });
    try {
      await selected.waitFor({ timeout: ATTEMPT_MS });
    } catch {
      // Keys that outrun the language's server can leave the menu closed.
      if (!(await name.isVisible())) await this.press("Control+Space");
      await selected.waitFor();
    }
  }

  /** Waits for a notification, and clears them all so that it cannot be taken for a later one. */
  async notice(text: RegExp): Promise<string> {
    const message = this.page.locator(".notification-list-item-message", { hasText: text }).first();
    const shown = await message.textContent();
    await this.run("Notifications: Clear All Notifications");
    return shown ?? "";
  }

  /** Saves until `check` passes, since a save can come before an edit that the extension makes. */
  async saves(check: () => void): Promise<void> {
    await eventually(async () => {
      await this.press("Control+s");
      check();
    });
  }

  /** Waits for a line of an explanation or of the doctor's findings. */
  async report(text: RegExp): Promise<void> {
    await this.page.locator('[data-uri^="attune:"] .view-line', { hasText: text }).first().waitFor();
  }

  /** Closes the report, and goes back to the text. */
  async closeReport(): Promise<void> {
    await this.run("View: Close Editors in Other Groups");
    await this.page.locator('[data-uri^="attune:"]').waitFor({ state: "detached" });
    await this.press("Control+1");
    await this.page.locator(".monaco-editor.focused").waitFor();
  }

  /** The line that has ghost text, as it is shown. */
  async ghostLine(): Promise<string | undefined> {
    const [line] = await this.page.locator('.view-line:has([class*="ghost-text-decoration"])').allTextContents();
    return line?.replaceAll("\u00a0", " ").trim();
  }

  showsGhostLine(line: string | undefined): Promise<void> {
    return eventually(async () => {
      equal(await this.ghostLine(), line);
    });
  }

  async close(): Promise<void> {
    endTree(this.pid);
    await this.browser.close();
  }
}

/** Starts VS Code on a project, until the end of the test file. A test that fails leaves a screenshot. */
export async function launch(project: Project, settings: object = {}): Promise<VsCode> {
  const code = await VsCode.start(project, settings);
  afterEach(async (test) => {
    if (!("passed" in test) || test.passed) return;
    const path = join(tmpdir(), `attune-failed-${test.name.replace(/\W+/g, "-")}.png`);
    await code.page.screenshot({ path });
    test.diagnostic(`The screen is in ${path}`);
  });
  after(async () => {
    await code.close();
    project.remove();
  });
  return code;
}
