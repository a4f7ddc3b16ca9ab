/** Starts, configures and restarts the server, and knows its status. */
import { EventEmitter, type LogOutputChannel, type TextDocument } from "vscode";
import {
  DidChangeConfigurationNotification,
  type LanguageClient,
  MessageType,
  type Middleware,
  type NotificationType,
  type RequestParam,
  ShowMessageNotification,
} from "vscode-languageclient/node";

import { Connection } from "./connection.ts";
import { inform, reason, warn, warnStopped } from "./messages.ts";
import { findProgram } from "./program.ts";
import * as protocol from "./protocol.ts";
import { serverSettings } from "./settings.ts";

/** A server that crashes this often within this time is not restarted. */
const MOST_CRASHES = 5;
const CRASH_WINDOW_MS = 3 * 60 * 1000;

/** What the server says of itself, or why it says nothing. */
export type ServerStatus = protocol.Status | { phase: "starting" } | { phase: "stopped"; message: string };

const IDLE: protocol.Status = { phase: "idle", message: "", percent: null, device: null, warning: "" };

export class Server {
  status: ServerStatus = { phase: "starting" };
  private readonly changes = new EventEmitter<void>();
  readonly onDidChangeStatus = this.changes.event;
  private connection: Connection | undefined;
  /** The times of the latest crashes. */
  private crashes: number[] = [];

  constructor(
    private readonly extensionPath: string,
    private readonly middleware: Middleware,
    private readonly log: LogOutputChannel,
  ) {}

  get running(): LanguageClient | undefined {
    const client = this.connection?.client;
    return client?.isRunning() ? client : undefined;
  }

  /** The client, for a command that needs it. If there is none, the user is told why. */
  require(): LanguageClient | undefined {
    if (this.status.phase === "stopped") warnStopped(this.status.message);
    else if (!this.running) inform("attune: the server is starting. Try again in a moment.");
    return this.running;
  }

  /** Sends a notification that matters only to a running server. */
  notify<Params>(type: NotificationType<Params>, params: RequestParam<Params>): void {
    // The client logs a failure.
    this.running?.sendNotification(type, params).catch(() => undefined);
  }

  sendSettings(): void {
    this.notify(DidChangeConfigurationNotification.type, { settings: { attune: serverSettings() } });
  }

  /** What the server will do for a document, if it is running. With no document, that still tells whether it is paused. */
  async documentStatus(document: TextDocument | undefined): Promise<protocol.DocumentStatus | undefined> {
    const params = { textDocument: document ? protocol.identify(document) : { uri: "untitled:none" } };
    return this.running?.sendRequest(protocol.documentStatus, params).catch(() => undefined);
  }

  async restart(): Promise<void> {
    this.crashes = [];
    this.report({ phase: "starting" });
    await this.stop();
    // Another restart may have been quicker.
    if (!this.connection) this.start();
  }

  async stop(): Promise<void> {
    const { connection } = this;
    this.connection = undefined;
    await connection?.stop();
  }

  private start(): void {
    this.run().catch((error: unknown) => {
      this.giveUp(`The server did not start: ${reason(error)}.`);
    });
  }

  /** Runs one process to its end, and then starts the next if that was a crash. */
  private async run(): Promise<void> {
    const connection = new Connection(findProgram(this.extensionPath), this.middleware, this.log);
    this.connection = connection;
    const isCurrent = (): boolean => this.connection === connection;
    connection.client.onNotification(protocol.statusChanged, (status) => {
      if (isCurrent()) this.report(status);
    });
    connection.client.onNotification(ShowMessageNotification.type, ({ type, message }) => {
      (type <= MessageType.Warning ? warn : inform)(message);
    });
    this.report({ phase: "starting" });

    const settings = JSON.stringify(serverSettings());
    const hasStarted = await connection.start();
    if (hasStarted && isCurrent()) {
      if (JSON.stringify(serverSettings()) !== settings) this.sendSettings();
      this.report(this.status.phase === "starting" ? IDLE : this.status);
    }

    const cause = await connection.ended;
    if (!isCurrent()) return;
    this.connection = undefined;
    this.log.error(cause);
    const now = Date.now();
    this.crashes = [...this.crashes.filter((time) => now - time < CRASH_WINDOW_MS), now];
    if (!hasStarted) this.giveUp(`The server did not start: ${cause}`);
    else if (this.crashes.length < MOST_CRASHES) this.start();
    else this.giveUp(`The server crashed five times in three minutes, and was not restarted. The last time, ${cause}`);
  }

  private giveUp(message: string): void {
    this.report({ phase: "stopped", message });
    warnStopped(message);
  }

  private report(status: ServerStatus): void {
    this.status = status;
    this.changes.fire();
  }
}
