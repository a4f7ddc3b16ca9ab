/** One run of the server: its process, and the language client that talks to it. */
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { stripVTControlCharacters } from "node:util";

import type { LogOutputChannel } from "vscode";
import {
  CloseAction,
  type DynamicFeature,
  ErrorAction,
  ExecuteCommandRequest,
  type InitializeParams,
  LanguageClient,
  type Middleware,
  RevealOutputChannelOn,
  type StaticFeature,
} from "vscode-languageclient/node";

import { reason } from "./messages.ts";
import type { Program } from "./program.ts";
import { serverSettings } from "./settings.ts";

/** The documents that the server is told of. */
export const SCHEMES = ["file", "untitled", "vscode-notebook-cell"];

/** How much of the end of the server's error output is quoted when it stops. */
const QUOTED_CHARACTERS = 400;
/** How long a process has to end by itself, in which it saves its counts. */
const GRACE_MS = 2000;

class Client extends LanguageClient {
  /** The extension registers the server's commands itself, so that they can explain themselves when it is not running. */
  override registerFeature(feature: StaticFeature | DynamicFeature<unknown>): void {
    const isCommands = "registrationType" in feature && feature.registrationType.method === ExecuteCommandRequest.method;
    if (!isCommands) super.registerFeature(feature);
  }

  protected override fillInitializeParams(params: InitializeParams): void {
    super.fillInitializeParams(params);
    params.capabilities.experimental = { attuneReportsUse: true };
  }

  /** Only logs. The client's own pop-ups say that the connection closed, where ours say why. */
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

export class Connection {
  readonly client: LanguageClient;
  /** Settles once the process is gone, with the cause in a sentence. */
  readonly ended: Promise<string>;
  private readonly process: ChildProcessWithoutNullStreams;
  /** The server's answer to `initialize`, if that was an error. */
  private refusal = "";

  constructor({ command, cwd }: Program, middleware: Middleware, log: LogOutputChannel) {
    log.info(`Starting ${command}`);
    this.process = spawn(command, ["serve"], { cwd, windowsHide: true });
    let output = "";
    this.process.stderr.on("data", (chunk: Buffer) => (output = (output + chunk.toString()).slice(-QUOTED_CHARACTERS)));
    // Writing to a process that has ended fails, and `ended` says why it has.
    this.process.stdin.on("error", () => undefined);
    this.ended = new Promise((resolve) => {
      this.process.on("error", (error) => {
        resolve(`${command} cannot be run (${error.message}). Check the setting attune.path.`);
      });
      this.process.on("close", (code, signal) => {
        const ending = signal ? `was ended by ${signal}` : `exited with code ${String(code)}`;
        const said = this.refusal || stripVTControlCharacters(output).replace(/\s+/g, " ").trim();
        resolve(`${command} ${ending}${said ? `, after saying "${said}"` : ""}.`);
      });
    });

    this.client = new Client("attune", () => Promise.resolve(this.process), {
      documentSelector: SCHEMES.map((scheme) => ({ scheme })),
      initializationOptions: () => ({ attune: serverSettings() }),
      initializationFailedHandler: (error: unknown) => {
        if (this.process.exitCode === null && !output) this.refusal = reason(error);
        return false;
      },
      // Restarting is left to whoever waits on `ended`.
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue }),
        closed: () => {
          this.endProcess();
          return { action: CloseAction.DoNotRestart };
        },
      },
      middleware,
      outputChannel: log,
      revealOutputChannelOn: RevealOutputChannelOn.Never,
    });
  }

  /** Whether the server came to answer `initialize`. If not, `ended` says why. */
  async start(): Promise<boolean> {
    const started = this.client.start().then(
      () => true,
      () => {
        this.endProcess();
        return false;
      },
    );
    return Promise.race([started, this.ended.then(() => false)]);
  }

  async stop(): Promise<void> {
    // The client logs a server that does not stop in time.
    if (this.client.isRunning()) await this.client.dispose().catch(() => undefined);
    this.endProcess();
  }

  private endProcess(): void {
    this.process.stdin.end();
    setTimeout(() => this.process.kill("SIGKILL"), GRACE_MS).unref();
  }
}
