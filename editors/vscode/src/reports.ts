/** Read-only plain text documents, for the doctor's findings and for explanations. */
import { EventEmitter, type TextDocumentContentProvider, Uri, ViewColumn, window } from "vscode";

export class Reports implements TextDocumentContentProvider {
  static readonly scheme = "attune";
  private readonly texts = new Map<string, string>();
  private readonly changes = new EventEmitter<Uri>();
  readonly onDidChange = this.changes.event;

  provideTextDocumentContent(uri: Uri): string {
    return this.texts.get(uri.path) ?? "";
  }

  async show(title: string, text: string): Promise<void> {
    const uri = Uri.from({ scheme: Reports.scheme, path: `/${title}.txt` });
    this.texts.set(uri.path, text);
    this.changes.fire(uri);
    await window.showTextDocument(uri, { viewColumn: ViewColumn.Beside, preserveFocus: true });
  }
}
