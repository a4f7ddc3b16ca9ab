//! A small LSP client that drives any server over standard input and output.

use std::io::BufReader;
use std::ops::Range;
use std::path::Path;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::subject::{Reply, Running, Subject};
use crate::base::{AtPath, Error, Result, framing, text};
use crate::completion::Spent;
use crate::document::Language;
use crate::document::position::Encoding;

/// How long a server may take over anything but a completion.
const PATIENCE: Duration = Duration::from_secs(60);
const ENCODING: Encoding = Encoding::Utf16;

pub(super) struct LspClient {
    name: String,
    server: Running,
    input: ChildStdin,
    messages: Receiver<(Instant, Value)>,
    capabilities: Value,
    last_id: u64,
    /// The last completion request, if it has not been answered: its id and offset.
    waiting: Option<(u64, usize)>,
    uri: Option<String>,
    text: String,
    version: u64,
    /// Keeps the server's counts apart from the user's.
    _data: tempfile::TempDir,
}

fn uri_of(path: &Path) -> Result<String> {
    url::Url::from_file_path(path)
        .map(String::from)
        .map_err(|()| Error::Input(format!("{} is not an absolute path", path.display())))
}

impl LspClient {
    pub fn start(command: &[String], root: &Path) -> Result<Self> {
        let (name, arguments) =
            command.split_first().ok_or_else(|| Error::Input("a server's command is empty".into()))?;
        let data = tempfile::tempdir().at(&std::env::temp_dir())?;
        let mut server = Running::start(
            Command::new(name)
                .args(arguments)
                .env("ATTUNE_DATA_DIR", data.path())
                .stdin(Stdio::piped())
                .stdout(Stdio::piped()),
        )?;
        let (input, mut output) =
            (server.0.stdin.take().expect("it is piped"), BufReader::new(server.0.stdout.take().expect("it is piped")));
        let (arrived, messages) = mpsc::channel();
        std::thread::spawn(move || {
            while let Ok(Some(body)) = framing::read(&mut output)
                && arrived.send((Instant::now(), serde_json::from_slice(&body).unwrap_or_default())).is_ok()
            {
            }
        });
        let (capabilities, last_id, waiting, uri, text, version) = Default::default();
        let mut client = Self {
            name: name.clone(),
            server,
            input,
            messages,
            capabilities,
            last_id,
            waiting,
            uri,
            text,
            version,
            _data: data,
        };
        let (root, offered) = (uri_of(root)?, json!({"textDocument": {"inlineCompletion": {}, "completion": {}}}));
        let params = json!({"processId": std::process::id(), "rootUri": root, "workspaceFolders": [{"uri": root, "name": "root"}], "capabilities": offered});
        client.capabilities = client.call("initialize", params)?["capabilities"].take();
        client.send(json!({"method": "initialized", "params": {}}))?;
        // A server that says when it is loading is not measured until it has loaded.
        client.open(&std::env::temp_dir().join("warm-up.txt"), "")?;
        loop {
            let status = client.call("attune/status", Value::Null)?;
            match status["phase"].as_str() {
                Some("fault") => return Err(client.failed(status["message"].as_str().unwrap_or_default())),
                Some("loading") => std::thread::sleep(Duration::from_millis(50)),
                _ => return Ok(client),
            }
        }
    }

    fn failed(&self, why: &str) -> Error {
        Error::Peer(format!("`{}`: {why}", self.name))
    }

    fn send(&mut self, mut message: Value) -> Result<()> {
        message["jsonrpc"] = "2.0".into();
        message
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|key, value| key != "params" || !value.is_null()));
        framing::write(&mut self.input, &message).map_err(|_| self.failed("the server has ended"))
    }

    fn request(&mut self, method: &str, params: Value) -> Result<u64> {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params})).map(|()| self.last_id)
    }

    /// The result of request `id`, null if it failed, with when it came. The server's own requests get empty answers.
    fn result(&mut self, id: u64, deadline: Instant) -> Result<Option<(Instant, Value)>> {
        loop {
            match self.messages.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok((_, message)) if message.get("method").is_some() && message.get("id").is_some() => {
                    let empty = message["params"]["items"].as_array().map(|items| vec![Value::Null; items.len()]);
                    self.send(json!({"id": message["id"], "result": empty}))?;
                }
                Ok((arrived, mut message)) if message["id"] == id => {
                    return Ok(Some((arrived, message["result"].take())));
                }
                Ok(_) => {}
                Err(RecvTimeoutError::Timeout) => return Ok(None),
                Err(RecvTimeoutError::Disconnected) => return Err(self.failed("the server has ended")),
            }
        }
    }

    fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        let id = self.request(method, params)?;
        self.result(id, Instant::now() + PATIENCE)?
            .map(|result| result.1)
            .ok_or_else(|| self.failed(&format!("no answer to `{method}`")))
    }

    fn abandon(&mut self) -> Result<()> {
        self.waiting
            .take()
            .map_or(Ok(()), |(id, _)| self.send(json!({"method": "$/cancelRequest", "params": {"id": id}})))
    }

    /// The line from `offset` on once an item has been accepted. `None` if it changes what was typed.
    fn accepted(&self, item: &Value, offset: usize) -> Option<String> {
        let edit = item.get("textEdit").unwrap_or(item);
        let inserted = [&edit["newText"], &item["insertText"], &item["insertText"]["value"], &item["label"]]
            .into_iter()
            .find_map(Value::as_str)?;
        let line = text::line_at(&self.text, offset);
        let range = edit.get("range").or(edit.get("insert"));
        let end = |name: &str| {
            serde_json::from_value(range?[name].clone()).ok().map(|position| ENCODING.offset(&self.text, position))
        };
        // A menu item with no range replaces the word being typed.
        let start =
            if item.get("label").is_some() { text::word_start(&self.text.as_bytes()[..offset]) } else { offset };
        let (start, end) = (end("start").unwrap_or(start), end("end").unwrap_or(offset));
        let new = format!("{}{inserted}{}", self.text.get(line.start..start)?, self.text.get(end..line.end)?);
        new[text::line_at(&new, 0)].strip_prefix(&self.text[line.start..offset]).map(str::to_owned)
    }
}

impl Subject for LspClient {
    fn open(&mut self, path: &Path, text: &str) -> Result<()> {
        self.abandon()?;
        if let Some(old) = self.uri.replace(uri_of(path)?) {
            self.send(json!({"method": "textDocument/didClose", "params": {"textDocument": {"uri": old}}}))?;
        }
        self.text = text.into();
        self.open_aside(path, text)
    }

    fn open_aside(&mut self, path: &Path, text: &str) -> Result<()> {
        let document = json!({"uri": uri_of(path)?, "languageId": Language::detect("", path).name, "version": self.version, "text": text});
        self.send(json!({"method": "textDocument/didOpen", "params": {"textDocument": document}}))
    }

    fn edit(&mut self, range: Range<usize>, inserted: &str) -> Result<()> {
        self.abandon()?;
        // The protocol has no position between a carriage return and its line feed.
        let splits = |at: usize| self.text[..at].ends_with('\r') && self.text[at..].starts_with('\n');
        let sync = &self.capabilities["textDocumentSync"];
        let whole = (*sync != 2 && sync["change"] != 2) || splits(range.start) || splits(range.end);
        let [start, end] = [range.start, range.end].map(|offset| ENCODING.position(&self.text, offset));
        self.text.replace_range(range, inserted);
        let change = if whole {
            json!({"text": self.text})
        } else {
            json!({"range": {"start": start, "end": end}, "text": inserted})
        };
        self.version += 1;
        let params = json!({"textDocument": {"uri": self.uri, "version": self.version}, "contentChanges": [change]});
        self.send(json!({"method": "textDocument/didChange", "params": params}))
    }

    fn rest(&mut self, _: usize, pause: Duration) -> Result<()> {
        self.result(0, Instant::now() + pause).map(drop)
    }

    fn ask(&mut self, offset: usize) -> Result<()> {
        self.abandon()?;
        let inline = !matches!(self.capabilities["inlineCompletionProvider"], Value::Null | Value::Bool(false));
        let (method, trigger) =
            if inline { ("textDocument/inlineCompletion", 2) } else { ("textDocument/completion", 1) };
        let params = json!({"textDocument": {"uri": self.uri}, "position": ENCODING.position(&self.text, offset), "context": {"triggerKind": trigger}});
        self.waiting = Some((self.request(method, params)?, offset));
        Ok(())
    }

    fn reply(&mut self, deadline: Instant) -> Result<Option<Reply>> {
        let Some((id, offset)) = self.waiting else { return Ok(None) };
        let Some((arrived, result)) = self.result(id, deadline)? else { return Ok(None) };
        self.waiting = None;
        let items = result.get("items").unwrap_or(&result).as_array().into_iter().flatten();
        let best = items.min_by_key(|item| item["sortText"].as_str());
        Ok(Some(Reply { arrived, rest: best.and_then(|item| self.accepted(item, offset)) }))
    }

    fn spent(&mut self) -> Result<Option<Spent>> {
        Ok(serde_json::from_value(self.call("attune/statistics", Value::Null)?["lastAnswer"].take()).ok())
    }

    fn text_is(&mut self, expected: &str) -> Result<bool> {
        let status = self.call("attune/status", Value::Null)?;
        Ok(self.text == expected && status["textHash"].as_str().is_none_or(|hash| hash == text::hash(expected)))
    }

    fn process(&self) -> Option<u32> {
        Some(self.server.0.id())
    }
}
