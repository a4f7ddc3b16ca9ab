//! A request on its way to an answer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::job::{ALTERNATIVES, Job, Stage, Trigger};
use super::open_document::OpenDocument;
use crate::base::text;
use crate::completion::continuation::Continuation;
use crate::completion::{Filter, Hypothesis, Spent, Suggestion, from_memory};

/// The share of the budget after which the memory is asked, if the model has found nothing yet.
const MEMORY_AT: f32 = 0.72;
/// How long before the budget's end the search is left, and how long before it the syntax check is. The rest is for
/// the reply to travel.
const RESERVE: [Duration; 2] = [Duration::from_millis(13), Duration::from_millis(8)];
/// The longest that syntax is checked for, unless the budget is over a hundred times that.
const SYNTAX: Duration = Duration::from_millis(12);

/// What answered a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// A search with the model.
    Model,
    /// The memory alone, because the model was not there or not in time.
    Memory,
    /// The last suggestion, which the user is typing along.
    Reuse,
    /// Nothing: the request was overtaken or cancelled, or the document gets no completions.
    None,
}

/// The suggestions for one request, best first.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct Answer {
    /// Empty if nothing is worth showing.
    pub suggestions: Vec<Suggestion>,
    /// What answered.
    pub origin: Origin,
    /// Where the search's time went.
    pub spent: Spent,
}

/// A request that has been made. Its budget is running.
pub struct Pending(pub(super) State);

pub(super) enum State {
    Ready(Answer),
    Searching { job: Arc<Job>, open: Arc<Mutex<OpenDocument>>, since: Instant },
}

/// Cancels a request when dropped, unless it has been answered.
pub struct CancelOnDrop(Option<Arc<Job>>);

impl CancelOnDrop {
    /// Lets the search run on.
    pub fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let Some(job) = &self.0 {
            job.end(Stage::Dropped);
        }
    }
}

impl Answer {
    pub(super) fn instant(suggestions: Vec<Suggestion>, origin: Origin) -> Self {
        Self { suggestions, origin, spent: Spent::default() }
    }

    pub(super) fn none() -> Self {
        Self::instant(Vec::new(), Origin::None)
    }
}

impl Pending {
    /// A guard with which another thread can cancel the request.
    pub fn cancel_on_drop(&self) -> CancelOnDrop {
        CancelOnDrop(if let State::Searching { job, .. } = &self.0 { Some(job.clone()) } else { None })
    }

    /// Blocks until the search has ended or the budget is nearly spent, and gives the best found so far.
    pub fn wait(self) -> Answer {
        let (job, open, since) = match self.0 {
            State::Ready(answer) => return answer,
            State::Searching { job, open, since } => (job, open, since),
        };
        let (snapshot, goal, budget) = (&job.snapshot, job.goal(), job.trigger.budget(&job.snapshot));
        let [search_end, syntax_end] = RESERVE.map(|reserve| since + budget - reserve.min(budget / 4).max(budget / 50));
        let is_blank = |hypotheses: &[Hypothesis]| {
            hypotheses.iter().all(|hypothesis| hypothesis.cuts.is_empty() && hypothesis.whole.is_none())
        };

        let mut result = job.wait((since + budget.mul_f32(MEMORY_AT)).min(search_end));
        let mut remembered = None;
        if matches!(result.stage, Stage::Running | Stage::Failed) && snapshot.settings.memory.enabled {
            if result.stage == Stage::Failed {
                snapshot.handle.catch_up(budget / 3);
            }
            if is_blank(&result.hypotheses) {
                let project = snapshot.handle.project_view(&snapshot.cursor.context, false);
                remembered =
                    Some(from_memory(&snapshot.cursor, &project, &snapshot.fitted, goal.floor.max(0.02), search_end));
            }
        }
        result = job.wait(search_end);
        let (hypotheses, origin) = match remembered {
            _ if result.stage == Stage::Dropped => return Answer::none(),
            Some(hypothesis) if result.stage != Stage::Finished && is_blank(&result.hypotheses) => {
                (vec![hypothesis], Origin::Memory)
            }
            _ => (result.hypotheses, if result.stage == Stage::Failed { Origin::None } else { Origin::Model }),
        };
        // What is found after the answer would only be thrown away.
        job.end(Stage::Finished);

        let mut rejections = open.lock().rejections();
        if job.trigger == Trigger::Explicit {
            rejections = rejections.when_asked();
        }
        let most = if job.trigger == Trigger::Automatic { 1 } else { ALTERNATIVES };
        let filter = Filter {
            cursor: &snapshot.cursor,
            project: &snapshot.handle.project_view(&snapshot.cursor.context, false),
            rejections: &rejections,
        };
        let patience = SYNTAX.max(budget / 100);
        let mut suggestions = filter.show(&hypotheses, goal.floor, most, syntax_end.min(job.clock.now() + patience));
        let follows = |continuation: &Continuation| {
            suggestions.first().is_some_and(|best| best.whole && best.text == continuation.first)
                && filter.first_forbidden(&continuation.more, 0).is_none()
        };
        if let Some(Continuation { first, more, probability }) = result.continuation.filter(follows) {
            let text = first + &more.replace('\n', text::line_end(&snapshot.cursor.document.text));
            suggestions.insert(0, Suggestion { text, kept: 0, confidence: probability, whole: true });
            suggestions.truncate(most);
        }
        open.lock().offers.make(snapshot, &suggestions);
        Answer { suggestions, origin, spent: result.spent }
    }
}
