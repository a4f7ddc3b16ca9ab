//! One search, shared between the worker that runs it and whoever waits for it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::sequel::Sequel;
use super::view::View;
use crate::decode::{Goal, Guess, Spent};
use crate::runtime::Interrupt;

/// The time for an explicit request. No search runs longer, unless the budget is longer still.
const EXPLICIT_BUDGET: Duration = Duration::from_secs(1);

/// The most suggestions in an answer.
pub(super) const ALTERNATIVES: usize = 3;

/// Why a completion is wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trigger {
    /// The user is typing: one suggestion, only as far as it is likely right, within `budget_ms`.
    Automatic,
    /// The user is typing, and picks from a menu: whole lines, however likely, within `budget_ms`.
    Menu,
    /// The user asked: up to three whole lines, within a second.
    Explicit,
}

impl Trigger {
    pub(super) fn budget(self, view: &View) -> Duration {
        let budget = Duration::from_millis(view.settings.budget_ms);
        if self == Self::Explicit { budget.max(EXPLICIT_BUDGET) } else { budget }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(super) enum Stage {
    #[default]
    Running,
    Finished,
    /// The model is not there, or broke.
    Failed,
    /// Cancelled, or overtaken by a newer job.
    Dropped,
}

/// The best found so far.
#[derive(Debug, Clone, Default)]
pub(super) struct Findings {
    pub stage: Stage,
    pub guesses: Vec<Guess>,
    pub spent: Spent,
    pub sequel: Option<Sequel>,
}

pub(super) struct Job {
    pub view: View,
    pub trigger: Trigger,
    pub started: Instant,
    pub interrupt: Interrupt,
    /// False while the job is only a guess, made on an edit, that a request will follow.
    awaited: AtomicBool,
    findings: Mutex<Findings>,
    changed: Condvar,
}

impl Job {
    pub fn new(view: View, trigger: Trigger) -> Self {
        let (interrupt, awaited, findings, changed) = Default::default();
        Self { view, trigger, started: Instant::now(), interrupt, awaited, findings, changed }
    }

    pub fn goal(&self) -> Goal {
        let (settings, explicit) = (&self.view.settings, self.trigger == Trigger::Explicit);
        let floor = if self.trigger == Trigger::Automatic { settings.min_confidence as f32 } else { 0.0 };
        Goal {
            lines: if explicit { ALTERNATIVES } else { 1 },
            floor,
            beam: settings.decode.beam + usize::from(explicit),
            drafts: settings.decode.drafts,
        }
    }

    pub fn longest(&self) -> Duration {
        Trigger::Explicit.budget(&self.view)
    }

    pub fn is_awaited(&self) -> bool {
        self.awaited.load(Ordering::Acquire)
    }

    pub fn set_awaited(&self) {
        self.awaited.store(true, Ordering::Release);
    }

    pub fn stage(&self) -> Stage {
        self.findings.lock().stage
    }

    pub fn publish(&self, guesses: Vec<Guess>, spent: Spent) {
        let mut findings = self.findings.lock();
        (findings.guesses, findings.spent) = (guesses, spent);
    }

    /// The best whole line so far, with its probability.
    pub fn best_line(&self) -> Option<(String, f32)> {
        self.findings.lock().guesses.first().and_then(|best| Some((best.text.clone(), best.whole?)))
    }

    pub fn publish_sequel(&self, sequel: Sequel) {
        self.findings.lock().sequel = Some(sequel);
    }

    /// Ends the job, unless it has ended already.
    pub fn end(&self, stage: Stage) {
        let mut findings = self.findings.lock();
        if findings.stage == Stage::Running {
            findings.stage = stage;
            self.interrupt.raise();
            self.changed.notify_all();
        }
    }

    /// The findings once the job has ended, or else at `deadline`.
    pub fn wait(&self, deadline: Instant) -> Findings {
        let mut findings = self.findings.lock();
        self.changed.wait_while_until(&mut findings, |findings| findings.stage == Stage::Running, deadline);
        findings.clone()
    }
}
