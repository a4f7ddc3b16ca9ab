/** The server's extras, beyond standard LSP. */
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

export const statusChanged = new NotificationType<Status>("attune/status");
export const dismiss = new NotificationType<{ textDocument: TextDocumentIdentifier }>("attune/dismiss");
export const explain = new RequestType<TextDocumentPositionParams, { report: string }, void>("attune/explain");
export const search = new RequestType<{ query: string }, { hits: Hit[]; semantic: boolean }, void>("attune/search");
export const scaffold = new RequestType<TextDocumentPositionParams, Insertion, void>("attune/scaffold");
export const summary = new RequestType<TextDocumentPositionParams, Insertion, void>("attune/summary");
