/** The server's extras, beyond standard LSP. */
import {
  NotificationType,
  RequestType,
  type TextDocumentIdentifier,
  type TextDocumentPositionParams,
} from "vscode-languageclient/node";

export interface Status {
  phase: "idle" | "loading" | "learning" | "ready" | "fault";
  message: string;
  percent: number | null;
}

export const statusChanged = new NotificationType<Status>("attune/status");
export const dismiss = new NotificationType<{ textDocument: TextDocumentIdentifier }>("attune/dismiss");
export const explain = new RequestType<TextDocumentPositionParams, { report: string }, void>("attune/explain");
