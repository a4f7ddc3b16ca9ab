import { setTimeout } from "node:timers/promises";

/** How long a condition has to come true. A lower value in the environment makes a failing test end sooner. */
export const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 60_000);
/** The server cuts menus and alternatives short on a busy machine, so tests ask for them anew after this long. */
export const ATTEMPT_MS = 5000;

/** Repeats `check` until it does not throw. */
export async function eventually<T>(check: () => T | Promise<T>, patience = PATIENCE_MS): Promise<T> {
  const deadline = Date.now() + patience;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await setTimeout(100);
    }
  }
}
