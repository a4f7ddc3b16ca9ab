//! Drives `llama-server` as its editor plugins do, at its best: a cached prompt, greedy to the line's end, one request
//! at a time, and reuse while the user types along a suggestion.

use std::net::TcpListener;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::subject::{Reply, Running, Subject};
use crate::base::read::read_source;
use crate::base::{Error, Result, Settings, text};
use crate::completion::Spent;
use crate::workspace::corpus;

/// The user's own arguments come after these, and so override them.
const FLAGS: &str = "--host 127.0.0.1 --ctx-size 8192 --parallel 1 --flash-attn off --cache-reuse 256 --cache-ram 0";
/// The prompt has between this many lines and twice as many, so that its start seldom moves and the cache holds.
const LINES: usize = 128;
const PROMPT_BYTES: usize = 12_000;
const CHUNKS: usize = 4;
const CHUNK_LINES: usize = 24;

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::Peer(format!("llama-server: {cause}"))
}

pub(super) struct Llama {
    server: Option<Running>,
    requests: Sender<Value>,
    responses: Receiver<(Instant, Result<Value>)>,
    /// The project, if chunks of its files go before the prompt.
    root: Option<PathBuf>,
    chunks: String,
    text: String,
    /// The text up to the cursor for the request in flight, and for the one that waits for its reply.
    flying: Option<String>,
    wanted: Option<usize>,
    /// The text up to the cursor for the last completion, and that completion.
    last: Option<(String, String)>,
    spent: Spent,
}

impl Llama {
    pub fn start(command: &[String], chunks: bool, root: &Path) -> Result<Self> {
        let (program, arguments) = command.split_first().ok_or_else(|| failed("the command is empty"))?;
        let (url, mut server) = if program.contains("://") {
            (loopback(program)?, None)
        } else {
            let port =
                TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).map_err(failed)?.port();
            let threads = Settings::default().thread_count().to_string();
            let mut command = Command::new(program);
            command.args(FLAGS.split(' ')).args(["--threads", &threads, "--port", &port.to_string()]).args(arguments);
            (
                format!("http://127.0.0.1:{port}"),
                Some(Running::start(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()))?),
            )
        };
        let config =
            ureq::Agent::config_builder().proxy(None).max_redirects(0).timeout_global(Some(Duration::from_secs(300)));
        let (agent, began) = (config.build().new_agent(), Instant::now());
        while let Err(cause) = agent.get(format!("{url}/health")).call() {
            if server.as_mut().is_none_or(|server| !matches!(server.0.try_wait(), Ok(None)))
                || began.elapsed() > Duration::from_secs(120)
            {
                return Err(failed(format!(
                    "it does not answer at {url} ({cause}); run its command by hand to see why"
                )));
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        let ((requests, asked), (answered, responses)) = (mpsc::channel::<Value>(), mpsc::channel());
        let post = move |body| {
            agent
                .post(format!("{url}/completion"))
                .send_json(body)
                .and_then(|mut response| response.body_mut().read_json())
        };
        std::thread::spawn(move || {
            asked
                .into_iter()
                .map(|body| post(body).map_err(failed))
                .try_for_each(|result| answered.send((Instant::now(), result)))
        });
        let (root, (chunks, text, flying, wanted, last, spent)) = (chunks.then(|| root.to_owned()), Default::default());
        Ok(Self { server, requests, responses, root, chunks, text, flying, wanted, last, spent })
    }

    fn launch(&mut self, offset: usize, tokens: usize) -> Result<()> {
        let before = &self.text[..offset];
        let starts: Vec<usize> = text::lines(before).map(|line| line.start).collect();
        let steps = starts.iter().skip((starts.len() / LINES).saturating_sub(1) * LINES).step_by(LINES / 4);
        let start = steps.copied().find(|start| offset - start <= PROMPT_BYTES).unwrap_or(starts[starts.len() - 1]);
        // A space belongs to the token after it, and a prompt that ends in one would throw the model.
        let prompt = format!("{}\n{}", self.chunks, before[start..].strip_suffix(' ').unwrap_or(&before[start..]));
        self.flying = Some(before.into());
        let body = json!({"prompt": prompt, "n_predict": tokens, "stop": ["\n"], "temperature": 0, "samplers": ["top_k"], "top_k": 1, "cache_prompt": true, "response_fields": ["content", "timings"]});
        self.requests.send(body).map_err(failed)
    }

    /// Waits for the request in flight, and gives when it ended.
    fn land(&mut self, deadline: Instant) -> Result<Option<Instant>> {
        let Ok((arrived, response)) = self.responses.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        else {
            return Ok(None);
        };
        let (response, before) = (response?, self.flying.take().unwrap_or_default());
        let content = response["content"].as_str().unwrap_or_default();
        let content = if before.ends_with(' ') { content.strip_prefix(' ').unwrap_or(content) } else { content };
        let [prompt_ms, generate_ms] =
            ["prompt_ms", "predicted_ms"].map(|name| response["timings"][name].as_f64().unwrap_or(0.0));
        (self.last, self.spent) =
            (Some((before, content.trim_end().into())), Spent { prompt_ms, generate_ms, weigh_ms: 0.0 });
        Ok(Some(arrived))
    }

    /// The rest of the last completion, if the user has only typed along it.
    fn reusable(&self, offset: usize) -> Option<String> {
        let (before, completion) = self.last.as_ref()?;
        completion.strip_prefix(self.text[..offset].strip_prefix(before)?).map(str::to_owned)
    }

    fn finish(&mut self) -> Result<()> {
        self.wanted = None;
        if self.flying.is_some() {
            self.land(Instant::now() + Duration::from_secs(600))?;
        }
        self.last = None;
        Ok(())
    }
}

/// The URL without its last slash, if its host is this machine.
fn loopback(address: &str) -> Result<String> {
    let local = match url::Url::parse(address).map_err(failed)?.host() {
        Some(url::Host::Domain(name)) => name == "localhost",
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    local
        .then(|| address.trim_end_matches('/').into())
        .ok_or_else(|| failed(format!("{address} is not on loopback, and source text stays on this machine")))
}

/// The pieces of the nearest other files that share most names with `text`.
fn neighbours(root: &Path, path: &Path, text: &str) -> String {
    let names: FxHashSet<&str> = text::names(text).collect();
    let mut files = corpus::files(root);
    files.retain(|(other, _)| other != path);
    files.sort_by_key(|(other, _)| std::cmp::Reverse(text::shared_prefix(other.components(), path.components())));
    let language = crate::document::syntax::Language::detect("", path);
    let best = |source: String| {
        let lines: Vec<&str> =
            source.lines().filter(|line| line.len() < 200 && language.is_code(line.trim())).collect();
        let shared =
            |chunk: &str| text::names(chunk).filter(|name| names.contains(name)).collect::<FxHashSet<_>>().len();
        lines.chunks(CHUNK_LINES).map(|chunk| chunk.join("\n") + "\n\n").map(|chunk| (shared(&chunk), chunk)).max()
    };
    let mut chunks: Vec<(usize, String)> =
        files.iter().take(24).filter_map(|(other, _)| best(read_source(other).ok()?)).collect();
    chunks.sort();
    chunks.drain(chunks.len().saturating_sub(CHUNKS)..).map(|chunk| chunk.1).collect()
}

impl Subject for Llama {
    fn open(&mut self, path: &Path, text: &str) -> Result<()> {
        self.chunks = self.root.as_ref().map(|root| neighbours(root, path, text)).unwrap_or_default();
        self.text = text.into();
        self.finish()
    }

    /// It knows nothing of documents.
    fn open_aside(&mut self, _: &Path, _: &str) -> Result<()> {
        Ok(())
    }

    fn edit(&mut self, range: Range<usize>, inserted: &str) -> Result<()> {
        self.text.replace_range(range, inserted);
        Ok(())
    }

    /// However long it takes, the text above the cursor is cached afterwards.
    fn rest(&mut self, offset: usize, _: Duration) -> Result<()> {
        self.finish()?;
        self.launch(offset, 0)?;
        self.finish()
    }

    fn ask(&mut self, offset: usize) -> Result<()> {
        (self.wanted, self.spent) = (Some(offset), Spent::default());
        Ok(())
    }

    fn reply(&mut self, deadline: Instant) -> Result<Option<Reply>> {
        let mut arrived = Instant::now();
        while let Some(offset) = self.wanted {
            if let Some(rest) = self.reusable(offset) {
                self.wanted = None;
                return Ok(Some(Reply { arrived, rest: Some(rest).filter(|rest| !rest.is_empty()) }));
            }
            if self.flying.is_none() {
                self.launch(offset, 48)?;
            }
            let Some(landed) = self.land(deadline)? else { break };
            arrived = arrived.max(landed);
        }
        Ok(None)
    }

    fn spent(&mut self) -> Result<Option<Spent>> {
        Ok(Some(self.spent))
    }

    fn text_is(&mut self, expected: &str) -> Result<bool> {
        Ok(self.text == expected)
    }

    fn process(&self) -> Option<u32> {
        self.server.as_ref().map(|server| server.0.id())
    }
}
