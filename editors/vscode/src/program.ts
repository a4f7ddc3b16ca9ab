/** Finds the server's executable, and runs it outside the protocol. */
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

import { serverPath, serverSettings } from "./settings.ts";

export interface Program {
  command: string;
  /** Never the workspace, where Windows, or a relative path, would find a program of the repository's. */
  cwd: string;
}

/** The program that the user named, or else the one in the package, or else the one on the PATH. */
export function findProgram(extensionPath: string): Program {
  const packaged = join(extensionPath, "server", process.platform === "win32" ? "attune.exe" : "attune");
  const named = serverPath().replace(/^~(?=[/\\])/, homedir);
  return { command: named || (existsSync(packaged) ? packaged : "attune"), cwd: extensionPath };
}

/** What `attune doctor` prints under the editor's settings. */
export function runDoctor({ command, cwd }: Program, signal: AbortSignal): Promise<string> {
  const settings = Object.entries(serverSettings()).map(([key, value]) => `--set=${key}=${JSON.stringify(value)}`);
  return new Promise((resolve) => {
    execFile(command, ["doctor", ...settings], { cwd, signal }, (error, stdout, stderr) => {
      const didNotRun = error && typeof error.code !== "number";
      resolve(stdout + stderr + (didNotRun ? `${command}: ${error.message}\nCheck the setting attune.path.\n` : ""));
    });
  });
}
