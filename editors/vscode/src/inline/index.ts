/** Connects ghost text and accepting to VS Code's commands, keys and events. */
import { commands, Disposable, window, workspace } from "vscode";

import * as protocol from "../protocol.ts";
import type { Server } from "../server.ts";
import { Acceptor } from "./accept.ts";
import { ACCEPT_LINE, ACCEPT_WORD, BuiltIns, SHOW_NEXT, SHOW_PREVIOUS, TRIGGER } from "./built-ins.ts";
import { DID_ACCEPT, type GhostText, type Offer } from "./ghost-text.ts";
import { lineLength, type Suggestion, wordLength } from "./suggestion.ts";

/** The manifest's key bindings depend on these. */
function setContext(key: "offering" | "continuesEntry" | "accepting", value: boolean): void {
  void commands.executeCommand("setContext", `attune.${key}`, value);
}

export function registerInline(server: Server, ghostText: GhostText): Disposable[] {
  const acceptor = new Acceptor(ghostText, (document, characters) => {
    server.notify(protocol.accepted, { textDocument: protocol.identify(document), characters });
  });

  // Partial accepts run one after another, and keep their key and Tab while the ghost text is being redrawn between two.
  let queue = Promise.resolve();
  let waiting = 0;
  async function acceptPart(id: string, lengthOf: (text: string) => number): Promise<void> {
    waiting++;
    setContext("accepting", true);
    const accepted = queue.then(async () => {
      if (!(await acceptor.acceptPart(lengthOf))) await builtIns.runOriginal(id);
    });
    queue = accepted.catch(() => undefined);
    await accepted.finally(() => {
      setContext("accepting", --waiting > 0);
    });
  }

  function cycle(id: string, step: 1 | -1): Promise<void> {
    ghostText.cycle(step);
    return builtIns.runOriginal(id);
  }

  /** Only code passes options. When the user asks again, VS Code would repeat the answer that it shows. */
  async function trigger(options: unknown): Promise<void> {
    if (!options) await ghostText.hide();
    await builtIns.runOriginal(TRIGGER, options);
  }

  const builtIns = new BuiltIns({
    [ACCEPT_WORD]: () => acceptPart(ACCEPT_WORD, wordLength),
    [ACCEPT_LINE]: () => acceptPart(ACCEPT_LINE, lineLength),
    [TRIGGER]: trigger,
    [SHOW_NEXT]: () => cycle(SHOW_NEXT, 1),
    [SHOW_PREVIOUS]: () => cycle(SHOW_PREVIOUS, -1),
  });

  return [
    ghostText.onDidChangeOffer((offer) => {
      setContext("offering", offer !== undefined);
      setContext("continuesEntry", offer?.entry !== undefined);
      if (!offer) {
        builtIns.release();
        return;
      }
      builtIns.takeOver();
      server.notify(protocol.shown, { textDocument: protocol.identify(offer.document) });
    }),
    server.onDidChangeStatus(() => {
      if (!server.running) ghostText.forget();
    }),
    commands.registerCommand(DID_ACCEPT, (offer: Offer, suggestion: Suggestion) => {
      acceptor.didAccept(offer, suggestion);
    }),
    commands.registerCommand("attune.acceptRest", () => acceptPart("editor.action.inlineSuggest.commit", () => Infinity)),
    commands.registerCommand("attune.didAcceptEntry", () => acceptor.didAcceptEntry()),
    workspace.onDidChangeTextDocument((event) => {
      acceptor.onDidChangeText(event);
    }),
    window.onDidChangeTextEditorSelection((event) => {
      acceptor.onDidChangeSelection(event);
    }),
    new Disposable(() => {
      builtIns.release();
    }),
  ];
}
