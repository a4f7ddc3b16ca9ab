//! One search, shared between the worker that runs it and whoever waits for it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::base::clock::Clock;
use crate::completion::continuation::Continuation;
use crate::completion::{Goal, Hypothesis, Snapshot, Spent};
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
    pub(super) fn budget(self, snapshot: &Snapshot) -> Duration {
        let budget = Duration::from_millis(snapshot.settings.budget_ms);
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
pub(super) struct PartialResult {
    pub stage: Stage,
    pub hypotheses: Vec<Hypothesis>,
    pub spent: Spent,
    pub continuation: Option<Continuation>,
}

pub(super) struct Job {
    pub snapshot: Snapshot,
    pub trigger: Trigger,
    started: Instant,
    pub clock: Clock,
    pub interrupt: Interrupt,
    /// False while the job is only a guess, made on an edit, that a request will follow.
    awaited: AtomicBool,
    result: Mutex<PartialResult>,
    changed: Condvar,
}

impl Job {
    pub fn new(snapshot: Snapshot, trigger: Trigger, clock: &Clock) -> Self {
        Self {
            snapshot,
            trigger,
            started: clock.now(),
            clock: clock.clone(),
            interrupt: Interrupt::default(),
            awaited: AtomicBool::new(false),
            result: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    pub fn age(&self) -> Duration {
        self.clock.now() - self.started
    }

    pub fn goal(&self) -> Goal {
        let (settings, explicit) = (&self.snapshot.settings, self.trigger == Trigger::Explicit);
        let floor = if self.trigger == Trigger::Automatic { settings.min_confidence as f32 } else { 0.0 };
        Goal {
            lines: if explicit { ALTERNATIVES } else { 1 },
            floor,
            beam: settings.decode.beam + usize::from(explicit),
            drafts: settings.decode.drafts,
        }
    }

    pub fn longest(&self) -> Duration {
        Trigger::Explicit.budget(&self.snapshot)
    }

    pub fn is_awaited(&self) -> bool {
        self.awaited.load(Ordering::Acquire)
    }

    pub fn set_awaited(&self) {
        self.awaited.store(true, Ordering::Release);
    }

    pub fn stage(&self) -> Stage {
        self.result.lock().stage
    }

    pub fn publish(&self, hypotheses: Vec<Hypothesis>, spent: Spent) {
        let mut result = self.result.lock();
        (result.hypotheses, result.spent) = (hypotheses, spent);
    }

    /// The best whole line so far, with its probability.
    pub fn best_line(&self) -> Option<(String, f32)> {
        self.result.lock().hypotheses.first().and_then(|best| Some((best.text.clone(), best.whole?)))
    }

    pub fn publish_continuation(&self, continuation: Continuation) {
        self.result.lock().continuation = Some(continuation);
    }

    /// Ends the job, unless it has ended already.
    pub fn end(&self, stage: Stage) {
        let mut result = self.result.lock();
        if result.stage == Stage::Running {
            result.stage = stage;
            self.interrupt.raise();
            self.changed.notify_all();
        }
    }

    /// The findings once the job has ended, or else at `deadline`.
    pub fn wait(&self, deadline: Instant) -> PartialResult {
        let mut result = self.result.lock();
        while result.stage == Stage::Running && self.clock.now() < deadline {
            self.clock.wait_until(&self.changed, &mut result, deadline);
        }
        result.clone()
    }
}
