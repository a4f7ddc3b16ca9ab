import { setTimeout } from "node:timers/promises";

export const PATIENCE_MS = 60_000;

/** Repeats `check` until it does not throw. */
export async function eventually<T>(check: () => T | Promise<T>): Promise<T> {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await setTimeout(100);
    }
  }
}
