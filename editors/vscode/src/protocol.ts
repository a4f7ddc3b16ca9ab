/** The server's extras, beyond standard LSP. */
import type { TextDocument } from "vscode";
import {
  type Location,
  NotificationType,
  type Range,
  RequestType,
  type TextDocumentIdentifier,
  type TextDocumentPositionParams,
} from "vscode-languageclient/node";

export interface Status {
  phase: "idle" | "loading" | "learning" | "ready" | "fault";
  message: string;
  percent: number | null;
  /** Where the model runs, once it is loaded. */
  device: "cpu" | "webgpu" | "cuda" | null;
  /** Why it has left a GPU, or else empty. */
  warning: string;
}

export interface DocumentStatus {
  suggests: boolean;
  reason: "paused" | "language" | "secret" | "tooLarge" | "tooMany" | "notOpen" | null;
  /** For the user: the cause and the way out. It may be empty where there are suggestions. */
  message: string;
}

interface DocumentParams {
  textDocument: TextDocumentIdentifier;
}

interface ExplainParams extends TextDocumentPositionParams {
  /** The suggestion on screen, from the cursor on. */
  text: string | undefined;
}

export interface Hit {
  name: string;
  location: Location;
  /** Empty if it has no doc comment. */
  summary: string;
  excerpt: string;
}

export interface Insertion {
  range: Range;
  text: string;
  snippet: string | null;
}

export const identify = ({ uri }: TextDocument): TextDocumentIdentifier => ({ uri: uri.toString() });

export const statusChanged = new NotificationType<Status>("attune/status");
export const documentStatus = new RequestType<DocumentParams, DocumentStatus, void>("attune/documentStatus");
export const shown = new NotificationType<DocumentParams>("attune/shown");
export const accepted = new NotificationType<DocumentParams & { characters: number }>("attune/accepted");
export const dismiss = new NotificationType<DocumentParams>("attune/dismiss");
export const explain = new RequestType<ExplainParams, { report: string }, void>("attune/explain");
export const search = new RequestType<{ query: string }, { hits: Hit[]; semantic: boolean }, void>("attune/search");
export const scaffold = new RequestType<TextDocumentPositionParams, Insertion, void>("attune/scaffold");
export const summary = new RequestType<TextDocumentPositionParams, Insertion, void>("attune/summary");
