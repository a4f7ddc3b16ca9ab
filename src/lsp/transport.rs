//! Feeds a stream of messages to the service.
//!
//! The library's own loop ends at the first malformed message and at any panic. This one answers both with an error.

use std::io::{BufReader, Read, Write};
use std::panic::AssertUnwindSafe;
use std::sync::mpsc;

use futures_util::future::poll_fn;
use futures_util::{FutureExt, SinkExt, StreamExt};
use regex::bytes::Regex;
use serde::Serialize;
use serde_json::json;
use tower_lsp_server::jsonrpc::{Error, Id, Request, Response};
use tower_lsp_server::{ClientSocket, LanguageServer, LspService};
use tower_service::Service;

use crate::base::{framing, limits};

/// How many messages may be read ahead of the one being handled.
const READ_AHEAD: usize = 16;

enum Incoming {
    Request(Request),
    Response(Response),
    /// What the client gets for a message that cannot be handled.
    Malformed(Outgoing),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Outgoing {
    Request(Request),
    Response(Response),
}

fn malformed(id: Id, error: Error) -> Incoming {
    Incoming::Malformed(Outgoing::Response(Response::from_error(id, error)))
}

/// What becomes of a message that is too large, by its `start`. A document that it changed is out of step, so it is closed.
fn too_large(start: &[u8]) -> Vec<Incoming> {
    let field = |name: &str| {
        let pattern = Regex::new(&format!(r#""{name}"\s*:\s*(\d+|"[^"]*")"#)).expect("a valid pattern");
        serde_json::from_slice::<serde_json::Value>(&pattern.captures(start)?[1]).ok()
    };
    let message =
        format!("a message was larger than the limit of {} MiB, and was skipped", limits::MESSAGE_BYTES >> 20);
    let id = field("id").and_then(|id| serde_json::from_value(id).ok());
    let shown =
        Request::build("window/showMessage").params(json!({"type": 2, "message": format!("attune: {message}")}));
    let close = |uri| Request::build("textDocument/didClose").params(json!({"textDocument": {"uri": uri}})).finish();
    let closed = field("uri").filter(|_| id.is_none()).map(close).map(Incoming::Request);
    let refused = malformed(id.unwrap_or(Id::Null), Error { message: message.into(), ..Error::invalid_request() });
    [refused, Incoming::Malformed(Outgoing::Request(shown.finish()))].into_iter().chain(closed).collect()
}

fn parse(body: &[u8]) -> Incoming {
    let Ok(message) = framing::decode(body) else {
        return malformed(Id::Null, Error::parse_error());
    };
    let id = serde_json::from_value(message["id"].clone()).unwrap_or(Id::Null);
    let parsed = match message.get("method") {
        Some(_) => serde_json::from_value(message).map(Incoming::Request),
        None => serde_json::from_value(message).map(Incoming::Response),
    };
    parsed.unwrap_or_else(|_| malformed(id, Error::invalid_request()))
}

/// Runs until `exit` or the end of the input, and gives the service back. `ending` is called before the last
/// answers are waited for.
pub(super) async fn run<S: LanguageServer>(
    mut service: LspService<S>,
    socket: ClientSocket,
    input: impl Read + Send + 'static,
    mut output: impl Write + Send + 'static,
    ending: impl FnOnce(&S),
) -> LspService<S> {
    let (arrived, mut incoming) = tokio::sync::mpsc::channel(READ_AHEAD);
    std::thread::spawn(move || {
        let mut input = BufReader::new(input);
        while let Ok(Some(frame)) = framing::read_frame(&mut input) {
            let messages = if frame.is_too_large { too_large(&frame.body) } else { vec![parse(&frame.body)] };
            if messages.into_iter().any(|message| arrived.blocking_send(message).is_err()) {
                break;
            }
        }
    });
    let (outgoing, leaving) = mpsc::channel::<Outgoing>();
    let writer =
        std::thread::spawn(move || leaving.into_iter().try_for_each(|message| framing::write(&mut output, &message)));
    let (mut ours, mut their_answers) = socket.split();
    let (to_client, mut running) = (outgoing.clone(), tokio::task::JoinSet::new());
    let forwarding = tokio::spawn(async move {
        while ours.next().await.is_some_and(|request| to_client.send(Outgoing::Request(request)).is_ok()) {}
    });

    while let Some(message) = incoming.recv().await {
        while running.try_join_next().is_some() {}
        match message {
            Incoming::Malformed(error) => drop(outgoing.send(error)),
            Incoming::Response(response) => drop(their_answers.send(response).await),
            Incoming::Request(request) => {
                if poll_fn(|context| service.poll_ready(context)).await.is_err() {
                    break;
                }
                let (id, exit, outgoing) = (request.id().cloned(), request.method() == "exit", outgoing.clone());
                let mut handling =
                    Box::pin(AssertUnwindSafe(service.call(request)).catch_unwind().map(move |outcome| {
                        let failed = |_| id.map(|id| Response::from_error(id, Error::internal_error()));
                        outcome
                            .map_or_else(failed, |response| response.ok().flatten())
                            .map(|response| outgoing.send(Outgoing::Response(response)));
                    }));
                // Each handler runs up to its first wait before the next starts, so edits are applied in order.
                if (&mut handling).now_or_never().is_none() {
                    running.spawn(handling);
                }
                if exit {
                    break;
                }
            }
        }
    }
    ending(service.inner());
    // Requests that are still being answered get a moment to finish.
    tokio::time::timeout(std::time::Duration::from_millis(1200), async {
        while running.join_next().await.is_some() {}
    })
    .await
    .ok();
    running.shutdown().await;
    forwarding.abort();
    forwarding.await.ok();
    drop(outgoing);
    writer.join().ok();
    service
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::Value;
    use tower_lsp_server::gen_lsp_types::{InitializeParams, InitializeResult};
    use tower_lsp_server::jsonrpc::Result;

    struct Fragile;

    impl Fragile {
        async fn divide(&self, (by,): (u32,)) -> Result<u32> {
            Ok(6 / by)
        }
    }

    impl LanguageServer for Fragile {
        async fn initialize(&self, _: InitializeParams) -> Result<InitializeResult> {
            Ok(InitializeResult::default())
        }

        async fn shutdown(&self) -> Result<()> {
            Ok(())
        }
    }

    #[tokio::test]
    async fn a_panic_fails_its_own_request_alone() {
        let mut input = Vec::new();
        for (id, method, params) in
            [(1, "initialize", json!({"capabilities": {}})), (2, "divide", json!([0])), (3, "divide", json!([2]))]
        {
            framing::write(&mut input, &json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
                .unwrap();
        }
        let (service, socket) = LspService::build(|_| Fragile).custom_method("divide", Fragile::divide).finish();
        let (replies, output) = std::io::pipe().unwrap();
        run(service, socket, std::io::Cursor::new(input), output, |_| ()).await;
        let mut replies = BufReader::new(replies);
        let replies: Vec<Value> =
            std::iter::from_fn(|| serde_json::from_slice(&framing::read(&mut replies).unwrap()?).ok()).collect();
        assert_eq!((&replies[1]["error"]["code"], &replies[2]["result"]), (&json!(-32603), &json!(3)));
    }
}
