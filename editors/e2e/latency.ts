/** Prints the time from a key to new ghost text under the default settings, as rows of a Markdown table. */
import { setTimeout } from "node:timers/promises";

import { Neovim } from "./neovim.ts";
import { LINE, Project } from "./project.ts";
import { VsCode } from "./vscode.ts";

const GIVE_UP_MS = 1000;
/** The lengths of the line's starts that are typed, each in a new file so that no earlier answer is reused. */
const LENGTHS = Array.from({ length: 30 }, (_, index) => index + 3).filter((length) => LINE[length - 1] !== " ");

/** Opens a file, presses the key, and gives the milliseconds until ghost text shows, if it does. */
type Trial = (file: string, key: string, typed: string) => Promise<number | undefined>;

async function measure(editor: string, project: Project, trial: Trial): Promise<void> {
  const times: number[] = [];
  for (const length of LENGTHS) {
    const typed = LINE.slice(0, length);
    const time = await trial(project.newFile(typed.slice(0, -1)), typed.slice(-1), typed);
    if (time !== undefined) times.push(time);
  }
  times.sort((a, b) => a - b);
  const at = (share: number) => `${times[Math.ceil(share * times.length) - 1]?.toFixed(0) ?? "-"} ms`;
  console.log(`| ${editor} | ${String(times.length)} of ${String(LENGTHS.length)} | ${at(0.5)} | ${at(0.95)} |`);
}

async function neovim(project: Project): Promise<void> {
  const nvim = new Neovim(project);
  try {
    await measure("Neovim", project, async (file, key, typed) => {
      await nvim.edit(file);
      await setTimeout(GIVE_UP_MS);
      // Entering Insert mode asks too. Leaving it drops that answer, and the key follows in the same burst.
      nvim.press("C-c");
      await nvim.shows(/mode=n/);
      const start = performance.now();
      nvim.type(`A${key}`);
      while (performance.now() - start < GIVE_UP_MS) {
        const line = nvim.line();
        if (line.startsWith(typed) && line !== typed) return performance.now() - start;
      }
      return undefined;
    });
  } finally {
    nvim.close();
  }
}

/** Runs in the page. */
const STOPWATCH = `window.stopwatch = new Promise((resolve) => addEventListener("keydown", ({ timeStamp }) => {
  const look = () => {
    const elapsed = performance.now() - timeStamp;
    if (document.querySelector('[class*="ghost-text-decoration"]')) resolve(elapsed);
    else if (elapsed > ${String(GIVE_UP_MS)}) resolve(undefined);
    else requestAnimationFrame(look);
  };
  requestAnimationFrame(look);
}, { once: true, capture: true })); 0`;

async function vscode(project: Project): Promise<void> {
  const code = await VsCode.start(project);
  try {
    await measure("VS Code", project, async (file, key) => {
      await code.open(file);
      await code.status(/ready|learning/).waitFor();
      await setTimeout(GIVE_UP_MS);
      await code.page.evaluate(STOPWATCH);
      await code.page.keyboard.type(key);
      return code.page.evaluate<number | undefined>("window.stopwatch");
    });
  } finally {
    await code.close();
  }
}

for (const editor of [neovim, vscode]) {
  const project = new Project("");
  await editor(project).finally(() => {
    project.remove();
  });
}
