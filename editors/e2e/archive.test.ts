import { match, ok } from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";

import { binary, LINE, PATIENT, Project, repository, ROW } from "./project.ts";

test("the release archive completes a line outside the checkout, with its own runtime", (context) => {
  const project = new Project(PATIENT);
  context.after(() => {
    project.remove();
  });
  const options = { encoding: "utf8", stdio: "pipe", cwd: project.home, env: project.env } as const;
  const run = (program: string, ...args: string[]) => execFileSync(program, args, options).trim();

  const archive = run(join(repository, "packaging/archive"), binary, project.home);
  run("tar", "-xzf", archive);
  const program = archive.replace(/\.tar\.gz$/, "/attune");
  const line = run(program, "complete", `${project.newFile("ledger.rec")}:${String(ROW)}:19`);
  ok(line.endsWith(LINE.slice("ledger.rec".length)), line);
  match(run(program, "doctor"), new RegExp(`ok +runtime +${project.home}/attune-`));
});
