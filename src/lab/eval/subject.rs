//! A completer under measurement, driven as an editor would drive it.

use std::ops::Range;
use std::path::Path;
use std::time::Instant;

use super::client::LspClient;
use super::llama::Llama;
use crate::base::{Result, Settings};
use crate::completion::Spent;

/// What to measure.
#[derive(Debug, Clone)]
pub enum Contender {
    /// The engine, in this process. Before each hole it is given time to settle.
    Engine(Box<Settings>),
    /// A language server, by its program and arguments.
    Server(Vec<String>),
    Llama {
        /// Its program and arguments, or the loopback URL of one that is running.
        command: Vec<String>,
        /// Whether chunks of neighbouring files go before the prompt.
        chunks: bool,
    },
}

/// A named contender.
#[derive(Debug, Clone)]
pub struct Row {
    pub name: String,
    pub contender: Contender,
}

impl Contender {
    /// Starts it in a process of its own, for the project at `root`. `None` for the engine.
    pub(super) fn start(&self, root: &Path) -> Result<Option<Box<dyn Subject>>> {
        Ok(match self {
            Self::Engine(_) => None,
            Self::Server(command) => Some(Box::new(LspClient::start(command, root)?)),
            Self::Llama { command, chunks } => Some(Box::new(Llama::start(command, *chunks, root)?)),
        })
    }
}

/// The answer to a request.
#[derive(Debug, Clone)]
pub(super) struct Reply {
    pub arrived: Instant,
    /// The line from the cursor on, as accepting would leave it. `None` if nothing was offered.
    pub rest: Option<String>,
}

/// One document is edited at a time.
pub(super) trait Subject {
    fn open(&mut self, path: &Path, text: &str) -> Result<()>;
    /// Opens a document that stays open and is never edited.
    fn open_aside(&mut self, path: &Path, text: &str) -> Result<()>;
    fn edit(&mut self, range: Range<usize>, inserted: &str) -> Result<()>;
    /// Gives it what a pause of `pause` with the cursor at `offset` would.
    fn rest(&mut self, offset: usize, pause: std::time::Duration) -> Result<()>;
    /// Makes an automatic request, and abandons any earlier one.
    fn ask(&mut self, offset: usize) -> Result<()>;
    /// The reply to the last request, if it comes by `deadline`.
    fn reply(&mut self, deadline: Instant) -> Result<Option<Reply>>;
    /// Where the time of the last reply went, if it says.
    fn spent(&mut self) -> Result<Option<Spent>>;
    /// Whether its copy of the document is `expected`, as far as can be told.
    fn text_is(&mut self, expected: &str) -> Result<bool>;
    /// The process to account for, if we started it.
    fn process(&self) -> Option<u32>;
}

/// A child process that ends when this is dropped.
pub(super) struct Running(pub std::process::Child);

impl Running {
    pub fn start(command: &mut std::process::Command) -> Result<Self> {
        let name = command.get_program().display().to_string();
        command
            .spawn()
            .map(Self)
            .map_err(|cause| crate::base::error::Error::Peer(format!("`{name}` did not start: {cause}")))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

/// Follows a process's use of the CPU and of memory.
pub(super) struct Meter {
    system: sysinfo::System,
    process: sysinfo::Pid,
    pub peak_mb: f64,
}

impl Meter {
    pub fn new(process: u32) -> Option<Self> {
        Some(Self { system: sysinfo::System::new().ok()?, process: sysinfo::Pid::from_u32(process), peak_mb: 0.0 })
    }

    /// Notes its resident memory, and gives its CPU time so far in milliseconds.
    pub fn sample(&mut self) -> Option<u64> {
        let wanted = sysinfo::ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
        self.system.refresh_processes_specifics(sysinfo::ProcessesToUpdate::Some(&[self.process]), true, wanted);
        let process = self.system.process(self.process)?;
        self.peak_mb = self.peak_mb.max(process.memory() as f64 / 1e6);
        Some(process.accumulated_cpu_time())
    }
}
