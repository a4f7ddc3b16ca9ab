/** Finds and ends the processes below one that a test started. */
import { execFileSync } from "node:child_process";

export function descendants(ancestor: number): { id: number; command: string }[] {
  const all = execFileSync("ps", ["-Aww", "-o", "pid=,ppid=,args="], { encoding: "utf8" })
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/\s+/))
    .map(([id, parent, ...words]) => ({ id: Number(id), parent: Number(parent), command: words.join(" ") }));
  const below = (id: number): typeof all =>
    all.filter(({ parent }) => parent === id).flatMap((child) => [child, ...below(child.id)]);
  return below(ancestor);
}

export function servers(ancestor: number): number[] {
  return descendants(ancestor).flatMap(({ id, command }) => (/^\S+ serve$/.test(command) ? [id] : []));
}

export function crashServer(ancestor: number): number {
  const [id, ...others] = servers(ancestor);
  if (id === undefined || others.length > 0) throw new Error("expected exactly one server");
  process.kill(id, "SIGKILL");
  return id;
}

export function endTree(root: number): void {
  for (const id of [root, ...descendants(root).map((child) => child.id)]) {
    try {
      process.kill(id, "SIGKILL");
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
    }
  }
}
