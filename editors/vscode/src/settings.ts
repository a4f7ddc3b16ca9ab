/** Reads and writes the `attune.*` settings. */
import { ConfigurationTarget, workspace } from "vscode";

import manifest from "../package.json" with { type: "json" };

const configuration = () => workspace.getConfiguration("attune");

/** What the user has set for the server. Defaults are left out, since they would override the server's config file. */
export function serverSettings(): Record<string, unknown> {
  const declared = manifest.contributes.configuration.find(({ id }) => id === "attune.server")?.properties ?? {};
  const entries = Object.entries<{ scope: string }>(declared).map(([name, { scope }]): [string, unknown] => {
    const key = name.slice("attune.".length);
    const found = configuration().inspect(key);
    return [key, (scope === "machine" ? undefined : found?.workspaceValue) ?? found?.globalValue];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

export function serverPath(): string {
  return configuration().inspect<string>("path")?.globalValue ?? "";
}

export function isPaused(): boolean {
  return configuration().get("enabled") === false;
}

function disabledLanguages(): string[] {
  const languages = configuration().get("disabled_languages");
  return Array.isArray(languages) ? languages.map(String) : [];
}

export function isOffFor(language: string): boolean {
  return disabledLanguages().includes(language);
}

/** Writes a setting where it takes effect: in the workspace if that sets it. */
async function write(key: string, value: unknown): Promise<void> {
  const inWorkspace = configuration().inspect(key)?.workspaceValue !== undefined;
  await configuration().update(key, value, inWorkspace ? ConfigurationTarget.Workspace : ConfigurationTarget.Global);
}

export function setEnabled(enabled: boolean): Promise<void> {
  return write("enabled", enabled);
}

export function setLanguageEnabled(language: string, enabled: boolean): Promise<void> {
  const others = disabledLanguages().filter((other) => other !== language);
  return write("disabled_languages", enabled ? others : [...others, language]);
}
