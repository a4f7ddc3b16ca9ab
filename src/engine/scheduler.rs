//! Decides what the one thread that owns the model does next: a request, then a task, then background work.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::completer::Completer;
use super::job::{Job, Stage};
use super::status::StatusReporter;
use crate::base::clock::Clock;
use crate::base::{Result, Settings};
use crate::completion::Snapshot;
use crate::runtime::Interrupt;

/// A document that is open this long is worth learning.
const OPEN_DELAY: Duration = Duration::from_millis(300);
/// After this long with no edit or request, the search index may have the CPU again.
const TYPING_PAUSE: Duration = Duration::from_millis(1000);
/// Background work may run for this long at a stretch. Over time it gets one part in `LEARNING_SHARE`, so that a laptop stays
/// cool. Only getting ready for a new line is exempt.
const LEARNING_BURST: Duration = Duration::from_secs(5);
const LEARNING_SHARE: u32 = 10;

/// Work that needs the model, such as a scaffold, and gets the reason if there is none. It fails only if the runtime does,
/// or if a request interrupts it, and then it is run again afterwards.
pub(super) type Task = Box<dyn FnMut(Result<&mut Completer>, &Interrupt) -> Result<()> + Send>;

/// What is left of the background work for the cursor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub(super) enum Background {
    /// The prompt may need reading.
    Prefill,
    Adapt,
    #[default]
    Done,
}

impl Background {
    fn is_rationed(self, snapshot: &Snapshot) -> bool {
        self != Self::Prefill || !snapshot.cursor.is_new_line()
    }
}

pub(super) enum Work {
    /// A job that someone waits for.
    Request(Arc<Job>),
    Task(Arc<Settings>, Task, Interrupt),
    /// A job that was started on an edit, and that no one waits for yet. It runs only if a prompt is ready.
    Prefetch(Arc<Job>),
    Background(Snapshot, Background, Interrupt),
}

#[derive(Default)]
struct Queue {
    job: Option<Arc<Job>>,
    /// Whether the job was started on an edit, and has yet to be looked at.
    is_prefetch_due: bool,
    tasks: VecDeque<(Arc<Settings>, Task)>,
    task_interrupt: Interrupt,
    /// Where the user last was.
    focus: Option<Snapshot>,
    /// Whether the focus has only been opened, so that its cursor is not known and needs no prompt.
    is_only_opened: bool,
    background: Background,
    background_interrupt: Interrupt,
    /// Rationed work waits until this time.
    resting_until: Option<Instant>,
    /// When the rationed work so far will have been paid for with rest.
    paid_off_at: Option<Instant>,
    last_keystroke: Option<Instant>,
    /// Whether the model is broken or being fetched, so that a job should not wait for it.
    is_model_absent: bool,
    is_loading: bool,
    is_idle: bool,
    is_closed: bool,
}

impl Queue {
    fn interrupt_background(&mut self) {
        std::mem::take(&mut self.background_interrupt).raise();
    }

    fn drop_job_if(&mut self, is_unwanted: impl FnOnce(&Job) -> bool) {
        if let Some(job) = self.job.take_if(|job| is_unwanted(job)) {
            job.end(Stage::Dropped);
        }
    }

    fn move_focus(&mut self, snapshot: Snapshot, is_only_opened: bool) {
        self.focus = Some(snapshot);
        self.is_only_opened = is_only_opened;
        self.restart_background();
    }

    fn restart_background(&mut self) {
        self.background = if self.is_only_opened { Background::Adapt } else { Background::Prefill };
    }

    /// The most urgent work, or else when there will be some if nothing new comes.
    fn take(&mut self, now: Instant) -> Result<Work, Option<Instant>> {
        let job = self.job.clone().filter(|job| job.stage() == Stage::Running);
        if let Some(job) = job.clone().filter(|job| job.is_awaited()) {
            return Ok(Work::Request(job));
        }
        if let Some((settings, task)) = self.tasks.pop_front() {
            return Ok(Work::Task(settings, task, self.task_interrupt.clone()));
        }
        if let Some(job) = job
            && std::mem::take(&mut self.is_prefetch_due)
        {
            return Ok(Work::Prefetch(job));
        }
        let snapshot = self.focus.clone().filter(|_| self.background != Background::Done).ok_or(None)?;
        if self.background.is_rationed(&snapshot) && self.resting_until > Some(now) {
            return Err(self.resting_until);
        }
        // Taken as done unless the work says otherwise, so that a new focus in the meantime is not lost.
        Ok(Work::Background(snapshot, std::mem::take(&mut self.background), self.background_interrupt.clone()))
    }
}

/// What callers and the worker share.
pub(super) struct Scheduler {
    queue: Mutex<Queue>,
    wake: Condvar,
    pub clock: Clock,
    pub reporter: StatusReporter,
}

impl Scheduler {
    pub fn new(clock: Clock, reporter: StatusReporter) -> Self {
        Self { queue: Mutex::default(), wake: Condvar::new(), clock, reporter }
    }

    fn change<T>(&self, change: impl FnOnce(&mut Queue) -> T) -> T {
        let mut queue = self.queue.lock();
        queue.is_idle = false;
        self.wake.notify_one();
        change(&mut queue)
    }

    /// Moves the background work to an edit at `snapshot`, with a `job` to run there as soon as that is worth it.
    pub fn edited(&self, snapshot: Snapshot, job: Option<Arc<Job>>) {
        self.change(|queue| {
            queue.last_keystroke = Some(self.clock.now());
            // Typing in one document does not cancel what someone waits for in another.
            let is_awaited_elsewhere = |old: &Job| {
                old.is_awaited()
                    && old.stage() == Stage::Running
                    && old.snapshot.handle.number != snapshot.handle.number
            };
            queue.drop_job_if(|old| !is_awaited_elsewhere(old));
            if queue.job.is_none() {
                queue.is_prefetch_due = job.is_some();
                queue.job = job;
            }
            // Work on the same file context goes on if there is no search to make way for.
            let is_same_context =
                queue.focus.as_ref().is_some_and(|old| Arc::ptr_eq(&old.cursor.context, &snapshot.cursor.context));
            if !is_same_context || queue.job.is_some() {
                queue.interrupt_background();
            }
            queue.move_focus(snapshot, false);
        });
    }

    /// Starts to learn a document that has just been opened, unless the user turns out to be at work elsewhere.
    pub fn opened(&self, snapshot: Snapshot) {
        self.change(|queue| {
            if queue.job.as_ref().is_none_or(|job| job.age() > OPEN_DELAY) {
                queue.drop_job_if(|job| !job.is_awaited());
                queue.interrupt_background();
                queue.move_focus(snapshot, true);
                queue.resting_until = queue.resting_until.max(Some(self.clock.now() + OPEN_DELAY));
            }
        });
    }

    /// Has `job` run before all else, or an equal one that was started on the edit. Returns the one to wait for.
    pub fn submit(&self, job: Job) -> Arc<Job> {
        self.change(|queue| {
            queue.last_keystroke = Some(self.clock.now());
            let is_equal = |old: &Job| {
                old.trigger == job.trigger
                    && old.snapshot.is_at(&job.snapshot)
                    && !old.is_awaited()
                    && old.stage() != Stage::Dropped
            };
            queue.drop_job_if(|old| !is_equal(old));
            let job = queue.job.get_or_insert_with(|| job.into()).clone();
            job.set_awaited();
            if queue.is_model_absent {
                job.end(Stage::Failed);
            }
            if job.stage() == Stage::Running {
                queue.interrupt_background();
                std::mem::take(&mut queue.task_interrupt).raise();
            }
            queue.move_focus(job.snapshot.clone(), false);
            job
        })
    }

    /// Stops all work on the documents that `is_gone` accepts.
    pub fn abandon(&self, is_gone: impl Fn(&Snapshot) -> bool) {
        self.change(|queue| {
            queue.drop_job_if(|job| is_gone(&job.snapshot));
            if queue.focus.take_if(|snapshot| is_gone(snapshot)).is_some() {
                queue.interrupt_background();
            }
        });
    }

    /// Has the background work looked over again, because other files have changed.
    pub fn restart_background(&self) {
        self.change(Queue::restart_background);
    }

    pub fn queue_task(&self, settings: Arc<Settings>, task: Task) {
        self.change(|queue| {
            queue.tasks.push_back((settings, task));
            queue.interrupt_background();
        });
    }

    /// Ends the worker. False if it is fetching or exporting, which cannot be interrupted.
    pub fn close(&self) -> bool {
        self.abandon(|_| true);
        self.change(|queue| {
            queue.is_closed = true;
            queue.task_interrupt.raise();
            !queue.is_loading
        })
    }

    /// Keeps the search index off the CPU for `time`, and then as long as after a request.
    pub fn reserve_cpu(&self, time: Duration) {
        self.queue.lock().last_keystroke = Some(self.clock.now() + time);
    }

    /// Whether a completion has just been asked for, or is likely to be.
    pub fn is_cpu_reserved(&self) -> bool {
        self.queue.lock().last_keystroke.is_some_and(|time| self.clock.now() < time + TYPING_PAUSE)
    }

    pub fn is_idle(&self) -> bool {
        self.queue.lock().is_idle
    }
}

/// The worker's side.
impl Scheduler {
    /// Waits for work. `None` once closed.
    pub fn next(&self) -> Option<Work> {
        let mut queue = self.queue.lock();
        while !queue.is_closed {
            match queue.take(self.clock.now()) {
                Ok(work) => return Some(work),
                Err(Some(due)) => self.clock.wait_until(&self.wake, &mut queue, due),
                Err(None) => {
                    self.reporter.idle();
                    queue.is_idle = true;
                    self.wake.wait(&mut queue);
                }
            }
        }
        None
    }

    /// Puts a task that was interrupted back at the head of its queue.
    pub fn put_back(&self, settings: Arc<Settings>, task: Task) {
        self.queue.lock().tasks.push_front((settings, task));
    }

    /// Notes that the `done` background work ran from `began` until now, and what is `left`.
    pub fn finish_background(&self, snapshot: &Snapshot, done: Background, began: Instant, left: Background) {
        let mut queue = self.queue.lock();
        queue.background = queue.background.min(left);
        if done.is_rationed(snapshot) {
            let cost = (self.clock.now() - began).min(LEARNING_BURST / 10) * LEARNING_SHARE;
            let paid_off_at = queue.paid_off_at.unwrap_or(began).max(began) + cost;
            queue.paid_off_at = Some(paid_off_at);
            queue.resting_until = queue.resting_until.max(paid_off_at.checked_sub(LEARNING_BURST * LEARNING_SHARE));
        }
    }

    pub fn start_loading(&self) {
        self.change(|queue| queue.is_loading = true);
    }

    /// Notes that loading will take long, so that the memory answers meanwhile.
    pub fn loading_is_slow(&self) {
        let mut queue = self.queue.lock();
        queue.is_model_absent = true;
        if let Some(job) = queue.job.as_ref().filter(|job| job.is_awaited()) {
            job.end(Stage::Failed);
        }
    }

    pub fn finish_loading(&self, has_failed: bool) {
        self.change(|queue| {
            queue.is_model_absent = has_failed;
            queue.is_loading = false;
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::completion::DocumentHandle;
    use crate::completion::evidence::feature_names;
    use crate::document::Document;
    use crate::engine::open_document::OpenDocument;
    use crate::engine::pending::State;
    use crate::engine::{Origin, Pending, Trigger};
    use crate::memory::CursorContext;
    use crate::model::FittedWeights;
    use crate::workspace::Access;

    fn new_scheduler() -> Scheduler {
        Scheduler::new(Clock::manual(), StatusReporter::new(|_| ()))
    }

    fn snapshot_of(document: u64) -> Snapshot {
        let text = "total = ledger.quota(year)\nstep()\n".repeat(3) + "total = led$0";
        let settings = Arc::new(Settings::default());
        let fitted = FittedWeights::load(&settings, feature_names()).unwrap().into();
        Snapshot {
            handle: DocumentHandle::new(document, None, None).into(),
            cursor: CursorContext::fixture("a.py", &text),
            settings,
            fitted,
            generation: 0,
        }
    }

    fn job(scheduler: &Scheduler, snapshot: &Snapshot) -> Job {
        Job::new(snapshot.clone(), Trigger::Automatic, &scheduler.clock)
    }

    fn request(scheduler: &Scheduler, snapshot: &Snapshot, trigger: Trigger) -> Pending {
        let document = Document::new("", snapshot.cursor.document.language);
        let open = Arc::new(OpenDocument::new(snapshot.handle.clone(), None, "", Access::Full, document).into());
        let job = scheduler.submit(Job::new(snapshot.clone(), trigger, &scheduler.clock));
        Pending(State::Searching { job, open, since: scheduler.clock.now() })
    }

    #[test]
    fn with_no_word_from_the_model_the_memory_answers_within_the_budget() {
        for (trigger, budget) in [(Trigger::Automatic, 100), (Trigger::Explicit, 1000)] {
            let scheduler = new_scheduler();
            let began = scheduler.clock.now();
            let answer = request(&scheduler, &snapshot_of(0), trigger).wait();
            assert_eq!((answer.origin, &*answer.suggestions[0].text), (Origin::Memory, "ger.quota(year)"));
            assert!((budget * 8 / 10..budget).contains(&(scheduler.clock.now() - began).as_millis()));
        }
    }

    #[test]
    fn a_request_that_is_cancelled_or_overtaken_or_has_no_model_does_not_wait() {
        let scheduler = new_scheduler();
        let began = scheduler.clock.now();
        let [overtaken, cancelled] =
            [0, 1].map(|document| request(&scheduler, &snapshot_of(document), Trigger::Automatic));
        drop(cancelled.cancel_on_drop());
        assert_eq!([overtaken.wait().origin, cancelled.wait().origin], [Origin::None; 2]);
        scheduler.loading_is_slow();
        assert_eq!(request(&scheduler, &snapshot_of(0), Trigger::Automatic).wait().origin, Origin::Memory);
        assert_eq!(scheduler.clock.now(), began);
    }

    #[test]
    fn a_request_joins_the_job_of_its_edit_and_only_its_own_documents_edits_cancel_it() {
        let (scheduler, snapshot) = (new_scheduler(), snapshot_of(0));
        let prefetch = Arc::new(job(&scheduler, &snapshot));
        scheduler.edited(snapshot.clone(), Some(prefetch.clone()));
        assert!(Arc::ptr_eq(&scheduler.submit(job(&scheduler, &snapshot)), &prefetch));
        scheduler.edited(snapshot_of(1), None);
        assert_eq!(prefetch.stage(), Stage::Running);
        scheduler.edited(snapshot, None);
        assert_eq!(prefetch.stage(), Stage::Dropped);
    }

    #[test]
    fn each_kind_of_work_interrupts_the_less_urgent_and_comes_before_it() {
        let (scheduler, snapshot) = (new_scheduler(), snapshot_of(0));
        scheduler.edited(snapshot.clone(), Some(job(&scheduler, &snapshot).into()));
        assert!(matches!(scheduler.next(), Some(Work::Prefetch(_))));
        let Some(Work::Background(_, Background::Prefill, background)) = scheduler.next() else { panic!() };
        scheduler.queue_task(Arc::default(), Box::new(|_, _| Ok(())));
        assert!(background.check().is_err());
        let Some(Work::Task(settings, task, interrupt)) = scheduler.next() else { panic!() };
        let request = scheduler.submit(job(&scheduler, &snapshot));
        assert!(interrupt.check().is_err());
        scheduler.put_back(settings, task);

        assert!(matches!(scheduler.next(), Some(Work::Request(_))));
        request.end(Stage::Finished);
        assert!(matches!(scheduler.next(), Some(Work::Task(_, _, interrupt)) if interrupt.check().is_ok()));
        assert!(matches!(scheduler.next(), Some(Work::Background(..))));
    }

    #[test]
    fn after_a_burst_learning_gets_a_tenth_of_the_time() {
        let (scheduler, piece) = (new_scheduler(), Duration::from_millis(100));
        scheduler.opened(snapshot_of(0));
        let time_for = |pieces: u32| {
            let start = scheduler.clock.now();
            for _ in 0..pieces {
                let Some(Work::Background(snapshot, done, _)) = scheduler.next() else { panic!() };
                let began = scheduler.clock.now();
                scheduler.clock.advance(piece);
                scheduler.finish_background(&snapshot, done, began, Background::Adapt);
            }
            scheduler.clock.now() - start
        };
        assert_eq!(time_for(50), OPEN_DELAY + LEARNING_BURST);
        time_for(20);
        assert_eq!(time_for(10), piece * 10 * LEARNING_SHARE);
    }
}
