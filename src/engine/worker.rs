//! The one thread that owns the model. Requests come first, then errands, then work ahead of the user.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::completer::Completer;
use super::job::{Job, Stage};
use super::status::{Observer, Phase};
use super::view::View;
use crate::error::{Error, Result};

use crate::progress::Progress;
use crate::runtime::Interrupt;
use crate::settings::{Device, Settings};

/// After a failure the model is loaded again when next needed, but no sooner than this, doubled each time.
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LAST_RETRY: Duration = Duration::from_secs(120);

/// A document that is open this long is worth learning.
const GLANCE_DELAY: Duration = Duration::from_millis(300);
/// After this long with no edit or request, the search index may have the processor again.
const TYPING_PAUSE: Duration = Duration::from_millis(1000);
/// Work ahead may run for this long at a stretch. Over time it gets one part in `LEARNING_SHARE`, so that a laptop stays
/// cool. Only getting ready for a new line is exempt.
const LEARNING_BURST: Duration = Duration::from_secs(5);
const LEARNING_SHARE: u32 = 10;

/// Work that needs the model, and gets the reason if there is none. It fails only if the runtime does.
pub(super) type Errand = Box<dyn FnOnce(Result<&mut Completer>) -> Result<()> + Send>;

/// How far the work ahead has come for the cursor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
enum Ahead {
    /// The prompt may need reading.
    Cold,
    /// Only learning is left.
    Warm,
    #[default]
    Done,
}

impl Ahead {
    fn is_rationed(self, view: &View) -> bool {
        self != Self::Cold || !view.site.is_new_line()
    }
}

#[derive(Default)]
struct Queue {
    job: Option<Arc<Job>>,
    errands: VecDeque<(Arc<Settings>, Errand)>,
    /// Where the user last was.
    focus: Option<View>,
    /// Whether the focus has only been opened, so that its cursor is a guess and needs no prompt.
    glancing: bool,
    ahead: Ahead,
    /// Stops the work ahead that is running.
    interrupt: Interrupt,
    /// Whether the job was started on an edit, and has yet to be looked at.
    guessing: bool,
    /// When the last edit or request came.
    touched: Option<Instant>,
    /// Rationed work waits until this time.
    resting: Option<Instant>,
    /// Whether the model is broken or being fetched, so that a job should not wait for it.
    absent: bool,
    loading: bool,
    asleep: bool,
    closed: bool,
}

enum Work {
    Job(Arc<Job>),
    Errand(Arc<Settings>, Errand),
    /// A job that no one waits for yet. It runs only if a prompt is ready.
    Guess(Arc<Job>),
    Ahead(View, Ahead, Interrupt),
}

/// What callers and the thread share.
pub(super) struct Desk {
    queue: Mutex<Queue>,
    wake: Condvar,
    pub observer: Observer,
}

impl Desk {
    pub fn new(observer: Observer) -> Self {
        Self { queue: Mutex::default(), wake: Condvar::new(), observer }
    }

    fn change<T>(&self, change: impl FnOnce(&mut Queue) -> T) -> T {
        let mut queue = self.queue.lock();
        queue.asleep = false;
        self.wake.notify_one();
        change(&mut queue)
    }

    /// Moves the work ahead to `view`, with a `job` to run there as soon as that is worth it.
    pub fn focus(&self, view: View, job: Option<Arc<Job>>) {
        self.change(|queue| {
            queue.touched = Some(Instant::now());
            // Typing in one document does not cancel what someone waits for in another.
            let elsewhere = |old: &mut Arc<Job>| {
                old.is_awaited() && old.stage() == Stage::Running && old.view.home.number != view.home.number
            };
            if !queue.job.as_mut().is_some_and(elsewhere) {
                queue.guessing = job.is_some();
                std::mem::replace(&mut queue.job, job).into_iter().for_each(|old| old.end(Stage::Dropped));
            }
            // Work on the same page goes on if there is no search to make way for.
            let same_page = queue.focus.as_ref().is_some_and(|old| Arc::ptr_eq(&old.site.page, &view.site.page));
            if !same_page || queue.job.is_some() {
                std::mem::take(&mut queue.interrupt).raise();
            }
            (queue.focus, queue.ahead, queue.glancing) = (Some(view), Ahead::Cold, false);
        });
    }

    /// Starts to learn a document that has just been opened, unless the user turns out to be at work elsewhere.
    pub fn glance(&self, view: View) {
        self.change(|queue| {
            if queue.job.as_ref().is_none_or(|job| job.started.elapsed() > GLANCE_DELAY) {
                queue.job.take_if(|job| !job.is_awaited()).into_iter().for_each(|job| job.end(Stage::Dropped));
                std::mem::take(&mut queue.interrupt).raise();
                (queue.focus, queue.ahead, queue.glancing) = (Some(view), Ahead::Warm, true);
                queue.resting = queue.resting.max(Some(Instant::now() + GLANCE_DELAY));
            }
        });
    }

    /// Has `job` run before all else, or an equal one that was started on the edit. Returns the one to wait for.
    pub fn submit(&self, job: Job) -> Arc<Job> {
        self.change(|queue| {
            queue.touched = Some(Instant::now());
            let equal = |old: &Arc<Job>| {
                old.trigger == job.trigger
                    && old.view.is_at(&job.view)
                    && !old.is_awaited()
                    && old.stage() != Stage::Dropped
            };
            let job = queue.job.clone().filter(equal).unwrap_or_else(|| Arc::new(job));
            job.set_awaited();
            queue
                .job
                .replace(job.clone())
                .into_iter()
                .filter(|old| !Arc::ptr_eq(old, &job))
                .for_each(|old| old.end(Stage::Dropped));
            if queue.absent {
                job.end(Stage::Failed);
            }
            if job.stage() == Stage::Running {
                std::mem::take(&mut queue.interrupt).raise();
            }
            (queue.focus, queue.ahead, queue.glancing) = (Some(job.view.clone()), Ahead::Cold, false);
            job
        })
    }

    /// Stops all work on the documents that `gone` accepts.
    pub fn abandon(&self, gone: impl Fn(&View) -> bool) {
        self.change(|queue| {
            queue.job.take_if(|job| gone(&job.view)).into_iter().for_each(|job| job.end(Stage::Dropped));
            if queue.focus.take_if(|view| gone(view)).is_some() {
                std::mem::take(&mut queue.interrupt).raise();
            }
        });
    }

    /// Has the work ahead looked over again, because other files have changed.
    pub fn reconsider(&self) {
        self.change(|queue| queue.ahead = if queue.glancing { Ahead::Warm } else { Ahead::Cold });
    }

    pub fn send(&self, settings: Arc<Settings>, errand: Errand) {
        self.change(|queue| {
            queue.errands.push_back((settings, errand));
            std::mem::take(&mut queue.interrupt).raise();
        });
    }

    /// Ends the thread. False if it is fetching or exporting, which cannot be interrupted.
    pub fn close(&self) -> bool {
        self.abandon(|_| true);
        self.change(|queue| {
            queue.closed = true;
            !queue.loading
        })
    }

    fn next(&self) -> Option<Work> {
        let mut queue = self.queue.lock();
        while !queue.closed {
            let job = queue.job.clone().filter(|job| job.stage() == Stage::Running);
            if let Some(job) = job.clone().filter(|job| job.is_awaited()) {
                return Some(Work::Job(job));
            }
            if let Some((settings, errand)) = queue.errands.pop_front() {
                return Some(Work::Errand(settings, errand));
            }
            if let Some(job) = job.filter(|_| std::mem::take(&mut queue.guessing)) {
                return Some(Work::Guess(job));
            }
            if let Some(view) = queue.focus.clone().filter(|_| queue.ahead != Ahead::Done) {
                if let Some(until) =
                    queue.resting.filter(|&until| queue.ahead.is_rationed(&view) && until > Instant::now())
                {
                    self.wake.wait_until(&mut queue, until);
                    continue;
                }
                // Taken as done unless the work says otherwise, so that a new focus in the meantime is not lost.
                let ahead = std::mem::take(&mut queue.ahead);
                return Some(Work::Ahead(view, ahead, queue.interrupt.clone()));
            }
            self.observer.idle();
            queue.asleep = true;
            self.wake.wait(&mut queue);
        }
        None
    }

    fn set_absent(&self) {
        let mut queue = self.queue.lock();
        queue.absent = true;
        queue.job.iter().filter(|job| job.is_awaited()).for_each(|job| job.end(Stage::Failed));
    }

    /// Counts as in demand for `time`, and then as after a request.
    pub fn claim(&self, time: Duration) {
        self.queue.lock().touched = Some(Instant::now() + time);
    }

    /// Whether a completion has just been asked for, or is likely to be.
    pub fn is_in_demand(&self) -> bool {
        self.queue.lock().touched.is_some_and(|at| at.elapsed() < TYPING_PAUSE)
    }

    pub fn is_asleep(&self) -> bool {
        self.queue.lock().asleep
    }

    fn resume(&self, ahead: Ahead) {
        let mut queue = self.queue.lock();
        queue.ahead = queue.ahead.min(ahead);
    }
}

fn leaving(device: Device, cause: &str) -> String {
    format!("device `{device}` failed, so the model goes on with the processor: {cause}")
}

pub(super) struct Worker {
    desk: Arc<Desk>,
    /// The outcome of the last load, and the settings that it was for.
    loaded: Option<(Arc<Settings>, Result<Completer, String>)>,
    retry: (Instant, Duration),
    /// Settings under which a GPU has failed, so that the processor stands in for it.
    lost: Option<Arc<Settings>>,
    /// When the learning done so far will have been paid for with rest.
    rested_at: Instant,
}

impl Worker {
    pub fn run(desk: Arc<Desk>) {
        let mut worker =
            Self { desk, loaded: None, retry: (Instant::now(), FIRST_RETRY), lost: None, rested_at: Instant::now() };
        while let Some(work) = worker.desk.next() {
            let job = match &work {
                Work::Job(job) | Work::Guess(job) => Some(job.clone()),
                Work::Ahead(..) | Work::Errand(..) => None,
            };
            match catch_unwind(AssertUnwindSafe(|| worker.perform(work))) {
                Ok(Ok(()) | Err(Error::Interrupted)) => continue,
                Ok(Err(Error::Runtime(cause))) if worker.leave_gpu(&cause) => {}
                Ok(Err(error)) => {
                    worker.desk.observer.fault(&error.to_string());
                    worker.loaded.iter_mut().for_each(|loaded| loaded.1 = Err(error.to_string()));
                }
                // The caches hold only finished passes, so they are still good. What was planned from them may not be.
                Err(_) => worker.loaded.iter_mut().flat_map(|loaded| &mut loaded.1).for_each(Completer::forget),
            }
            job.into_iter().for_each(|job| job.end(Stage::Failed));
        }
    }

    /// If the model is on a GPU, has it loaded on the processor from now on, and says so.
    fn leave_gpu(&mut self, cause: &str) -> bool {
        let device = self.desk.observer.status().device.filter(|device| device.is_gpu());
        let Some((device, (settings, _))) = device.and_then(|device| Some((device, self.loaded.take()?))) else {
            return false;
        };
        self.desk.observer.placed(None, &leaving(device, cause));
        self.lost = Some(settings);
        self.desk.reconsider();
        true
    }

    fn completer(&mut self, settings: &Arc<Settings>) -> Result<&mut Completer> {
        let current = |(old, outcome): &(Arc<Settings>, Result<_, _>)| {
            old.loads_alike(settings) && (outcome.is_ok() || Instant::now() < self.retry.0)
        };
        if !self.loaded.as_ref().is_some_and(current) {
            self.loaded = None;
            self.desk.change(|queue| queue.loading = true);
            let observer = &self.desk.observer;
            observer.loading(None);
            self.lost.take_if(|lost| !lost.loads_alike(settings));
            let mut warning = self.lost.as_ref().map(|_| observer.status().warning).unwrap_or_default();
            let device = if self.lost.is_some() { Device::Cpu } else { settings.device };
            let report = |progress: Progress| {
                self.desk.set_absent();
                observer.loading(Some(progress));
            };
            let outcome = Completer::load(settings, device, &report).or_else(|error| match error {
                // It passed its trial, and then had no room for the rest.
                Error::Device { device: chosen, cause } if device == Device::Auto => {
                    (warning, self.lost) = (leaving(chosen, &cause), Some(settings.clone()));
                    Completer::load(settings, Device::Cpu, &report)
                }
                other => Err(other),
            });
            self.retry = (
                Instant::now() + self.retry.1,
                if outcome.is_ok() { FIRST_RETRY } else { (self.retry.1 * 2).min(LAST_RETRY) },
            );
            self.desk.change(|queue| (queue.absent, queue.loading) = (outcome.is_err(), false));
            observer.placed(outcome.as_ref().ok().map(Completer::device), &warning);
            if outcome.is_ok() {
                observer.enter(Phase::Ready);
            }
            self.loaded = Some((settings.clone(), outcome.map_err(|error| error.to_string())));
        }
        self.loaded.as_mut().expect("it was just loaded").1.as_mut().map_err(|cause| Error::Unavailable(cause.clone()))
    }

    fn perform(&mut self, work: Work) -> Result<()> {
        let desk = self.desk.clone();
        let search = |completer: &mut Completer, job: &Job| completer.search(job).map(|()| job.end(Stage::Finished));
        match work {
            Work::Job(job) => search(self.completer(&job.view.settings)?, &job),
            Work::Errand(settings, errand) => {
                let completer = self.completer(&settings);
                completer.as_ref().err().into_iter().for_each(|error| desk.observer.fault(&error.to_string()));
                errand(completer)
            }
            Work::Guess(job) => {
                let completer = self.completer(&job.view.settings)?;
                if completer.is_warm(&job.view) { search(completer, &job) } else { Ok(()) }
            }
            Work::Ahead(view, ahead, interrupt) => {
                let (completer, began) = (self.completer(&view.settings)?, Instant::now());
                let more = match ahead {
                    Ahead::Cold => completer.warm_up(&view, &interrupt).map(|()| true),
                    _ => completer.learn(&view, true, &interrupt),
                };
                if ahead.is_rationed(&view) {
                    self.rested_at =
                        self.rested_at.max(began) + began.elapsed().min(LEARNING_BURST / 10) * LEARNING_SHARE;
                    let mut queue = desk.queue.lock();
                    queue.resting = queue.resting.max(self.rested_at.checked_sub(LEARNING_BURST * LEARNING_SHARE));
                }
                match more {
                    Ok(true) if ahead == Ahead::Warm => desk.observer.learning(),
                    Err(Error::Interrupted) => desk.resume(ahead),
                    _ => {}
                }
                more.map(|more| desk.resume(if more { Ahead::Warm } else { Ahead::Done }))
            }
        }
    }
}
