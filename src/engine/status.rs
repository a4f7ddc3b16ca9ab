//! What the engine is doing, for front ends to show.

use parking_lot::Mutex;
use serde::Serialize;

use crate::base::{Device, Progress};

/// The state of the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// Not loaded, because nothing has needed it yet.
    #[default]
    Idle,
    /// Being downloaded, exported or loaded. The memory answers in the meantime.
    Loading,
    /// Answering, and adapting to the document in use.
    Learning,
    /// Answering.
    Ready,
    /// It could not be loaded or run. The memory answers, and the model is tried again later.
    Fault,
}

/// The state of the model, in words and figures.
#[derive(Debug, Clone, PartialEq, Default, Serialize)]
pub struct Status {
    /// The state.
    pub phase: Phase,
    /// What is being loaded, or the cause of a fault.
    pub message: String,
    /// How far that loading has come.
    pub percent: Option<u32>,
    /// Where the model runs, once it has been loaded.
    pub device: Option<Device>,
    /// Why it has left the GPU that it was on. Otherwise empty.
    pub warning: String,
}

/// Holds the status, and tells a listener when it changes.
pub(super) struct StatusReporter {
    status: Mutex<Status>,
    listener: Box<dyn Fn(&Status) + Send + Sync>,
}

impl StatusReporter {
    pub fn new(listener: impl Fn(&Status) + Send + Sync + 'static) -> Self {
        Self { status: Mutex::default(), listener: Box::new(listener) }
    }

    pub fn status(&self) -> Status {
        self.status.lock().clone()
    }

    pub fn repeat(&self) {
        (self.listener)(&self.status.lock());
    }

    fn change(&self, change: impl FnOnce(&mut Status)) {
        let mut status = self.status.lock();
        let mut new = status.clone();
        change(&mut new);
        if *status != new {
            (self.listener)(&new);
            *status = new;
        }
    }

    fn set(&self, phase: Phase, message: &str, percent: Option<u32>) {
        self.change(|status| (status.phase, status.message, status.percent) = (phase, message.into(), percent));
    }

    pub fn enter(&self, phase: Phase) {
        self.set(phase, "", None);
    }

    pub fn set_device(&self, device: Option<Device>, warning: &str) {
        self.change(|status| (status.device, status.warning) = (device, warning.into()));
    }

    pub fn loading(&self, progress: Option<Progress>) {
        let percent = progress.map(|progress| (progress.done * 100 / progress.total.max(1)) as u32);
        self.set(Phase::Loading, progress.map_or("Loading the model", |progress| progress.task), percent);
    }

    pub fn fault(&self, cause: &str) {
        self.set(Phase::Fault, cause, None);
    }

    pub fn learning(&self) {
        self.enter(Phase::Learning);
    }

    pub fn idle(&self) {
        if self.status().phase == Phase::Learning {
            self.enter(Phase::Ready);
        }
    }
}
