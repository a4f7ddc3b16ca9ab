/** Starts, configures and restarts the server, and knows its status. */
import { EventEmitter, type LogOutputChannel } from "vscode";
import {
  DidChangeConfigurationNotification,
  LanguageClient,
  MessageType,
  RevealOutputChannelOn,
  ShowMessageNotification,
  State,
  type TextDocumentPositionParams,
} from "vscode-languageclient/node";

import { compose, composes } from "./compose.ts";
import { inform, warn } from "./messages.ts";
import { findProgram } from "./program.ts";
import { type Status, statusChanged } from "./protocol.ts";
import { serverSettings } from "./settings.ts";

const IDLE: Status = { phase: "idle", message: "", percent: null, device: null, warning: "" };

export class Server {
  status = IDLE;
  private readonly changes = new EventEmitter<void>();
  readonly onDidChangeStatus = this.changes.event;
  private client: LanguageClient | undefined;
  /** Starts and stops run one after another, since a client cannot be stopped while it starts. */
  private queue = Promise.resolve();

  constructor(
    private readonly extensionPath: string,
    private readonly log: LogOutputChannel,
  ) {}

  get running(): LanguageClient | undefined {
    return this.client?.isRunning() ? this.client : undefined;
  }

  restart(): Promise<void> {
    return (this.queue = this.stop().then(() => this.start()));
  }

  stop(): Promise<void> {
    return (this.queue = this.queue.then(async () => {
      const client = this.running;
      this.client = undefined;
      await client?.dispose().catch((error: unknown) => {
        this.log.warn(`The server did not stop in time: ${String(error)}`);
      });
    }));
  }

  async sendSettings(): Promise<void> {
    await this.queue;
    const settings = { attune: serverSettings() };
    await this.running?.sendNotification(DidChangeConfigurationNotification.type, { settings });
  }

  /** The client's default error handler restarts a crashed server, unless it crashes five times in three minutes. */
  private async start(): Promise<void> {
    const { command, cwd } = findProgram(this.extensionPath);
    const client: LanguageClient = new LanguageClient(
      "attune",
      { command, args: ["serve"], options: { cwd } },
      {
        documentSelector: ["file", "untitled", "vscode-notebook-cell"].map((scheme) => ({ scheme })),
        initializationOptions: () => ({ attune: serverSettings() }),
        middleware: {
          executeCommand: (id, args, next): unknown =>
            composes(id) ? compose(client, id, args[0] as TextDocumentPositionParams | undefined) : next(id, args),
        },
        outputChannel: this.log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
      },
    );
    this.client = client;
    const report = (status: Status) => {
      if (this.client !== client) return;
      this.status = status;
      this.changes.fire();
    };
    client.onNotification(statusChanged, report);
    client.onNotification(ShowMessageNotification.type, ({ type, message }) => {
      (type <= MessageType.Warning ? warn : inform)(message);
    });
    client.onDidChangeState(({ newState }) => {
      if (newState === State.Starting) report(IDLE);
      if (newState === State.Stopped) report({ ...IDLE, phase: "fault", message: "The server has stopped." });
    });
    await client.start().catch((error: unknown) => {
      report({ ...IDLE, phase: "fault", message: `${command} did not start: ${String(error)}` });
    });
  }
}
