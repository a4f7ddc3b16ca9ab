//! The one thread that owns the model. It loads the model when it is needed, and does what the scheduler gives it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::completer::Completer;
use super::job::{Job, Stage};
use super::scheduler::{Background, Scheduler, Work};
use super::status::Phase;
use crate::base::{Device, Error, Progress, Result, Settings, threads};
use crate::completion::Snapshot;
use crate::runtime::Interrupt;

/// After a failure the model is loaded again when next needed, but no sooner than this, doubled each time.
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LAST_RETRY: Duration = Duration::from_secs(120);

/// The outcome of a load, and the settings that it was for.
struct Loaded {
    settings: Arc<Settings>,
    completer: Result<Completer, String>,
}

pub(super) struct Worker {
    scheduler: Arc<Scheduler>,
    loaded: Option<Loaded>,
    retry_at: Instant,
    retry_delay: Duration,
    /// Settings under which a GPU has failed, so that the CPU stands in for it.
    gpu_failed_under: Option<Arc<Settings>>,
}

fn gpu_warning(device: Device, cause: &str) -> String {
    format!("device `{device}` failed, so the model goes on with the CPU: {cause}")
}

fn complete(completer: &mut Completer, job: &Job) -> Result<()> {
    completer.search(job)?;
    job.end(Stage::Finished);
    Ok(())
}

impl Worker {
    pub fn run(scheduler: Arc<Scheduler>) {
        let retry_at = scheduler.clock.now();
        let mut worker = Self { scheduler, loaded: None, retry_at, retry_delay: FIRST_RETRY, gpu_failed_under: None };
        while let Some(work) = worker.scheduler.next() {
            let job = match &work {
                Work::Request(job) | Work::Prefetch(job) => Some(job.clone()),
                Work::Background(..) | Work::Task(..) => None,
            };
            match threads::catch_panic("the model's work", || worker.perform(work)) {
                Some(Ok(()) | Err(Error::Interrupted)) => continue,
                Some(Err(error)) => worker.fail(&error),
                // The caches hold only finished passes, so they are still good. What was planned from them may not be.
                None if let Some(Loaded { completer: Ok(completer), .. }) = &mut worker.loaded => completer.forget(),
                None => {}
            }
            if let Some(job) = job {
                job.end(Stage::Failed);
            }
        }
    }

    /// Reports a fault. If it is a GPU's, the model is loaded on the CPU from now on.
    fn fail(&mut self, error: &Error) {
        let reporter = &self.scheduler.reporter;
        if let Error::Runtime(cause) = error
            && let Some(device) = reporter.status().device.filter(|device| device.is_gpu())
            && let Some(loaded) = self.loaded.take()
        {
            reporter.set_device(None, &gpu_warning(device, cause));
            self.gpu_failed_under = Some(loaded.settings);
            return self.scheduler.restart_background();
        }
        reporter.fault(&error.to_string());
        if let Some(loaded) = &mut self.loaded {
            loaded.completer = Err(error.to_string());
        }
    }

    fn completer(&mut self, settings: &Arc<Settings>) -> Result<&mut Completer> {
        let may_retry = self.scheduler.clock.now() >= self.retry_at;
        let current = self
            .loaded
            .take()
            .filter(|old| old.settings.loads_alike(settings) && (old.completer.is_ok() || !may_retry));
        let loaded = current.unwrap_or_else(|| self.load(settings));
        self.loaded.insert(loaded).completer.as_mut().map_err(|cause| Error::Unavailable(cause.clone()))
    }

    fn load(&mut self, settings: &Arc<Settings>) -> Loaded {
        let (scheduler, reporter) = (&self.scheduler, &self.scheduler.reporter);
        scheduler.start_loading();
        reporter.loading(None);
        self.gpu_failed_under.take_if(|old| !old.loads_alike(settings));
        let (device, mut warning) = match self.gpu_failed_under {
            Some(_) => (Device::Cpu, reporter.status().warning),
            None => (settings.device, String::new()),
        };
        let report = |progress: Progress| {
            scheduler.loading_is_slow();
            reporter.loading(Some(progress));
        };
        let load = |device| {
            let outcome = threads::catch_panic("loading the model", || Completer::load(settings, device, &report));
            outcome.unwrap_or_else(|| Err(Error::internal()))
        };
        let mut outcome = load(device);
        if let Err(Error::Device { device: chosen, cause }) = &outcome
            && device == Device::Auto
        {
            // It passed its check, and then had no room for the rest.
            warning = gpu_warning(*chosen, cause);
            self.gpu_failed_under = Some(settings.clone());
            outcome = load(Device::Cpu);
        }
        self.retry_at = scheduler.clock.now() + self.retry_delay;
        self.retry_delay = if outcome.is_ok() { FIRST_RETRY } else { (self.retry_delay * 2).min(LAST_RETRY) };
        scheduler.finish_loading(outcome.is_err());
        reporter.set_device(outcome.as_ref().ok().map(Completer::device), &warning);
        if outcome.is_ok() {
            reporter.enter(Phase::Ready);
        }
        Loaded { settings: settings.clone(), completer: outcome.map_err(|error| error.to_string()) }
    }

    fn perform(&mut self, work: Work) -> Result<()> {
        let scheduler = self.scheduler.clone();
        match work {
            Work::Request(job) => complete(self.completer(&job.snapshot.settings)?, &job),
            Work::Task(settings, mut task, interrupt) => {
                let completer =
                    self.completer(&settings).inspect_err(|error| scheduler.reporter.fault(&error.to_string()));
                let outcome = task(completer, &interrupt);
                if let Err(Error::Interrupted) = outcome {
                    scheduler.put_back(settings, task);
                }
                outcome
            }
            Work::Prefetch(job) => {
                let completer = self.completer(&job.snapshot.settings)?;
                if completer.is_warm(&job.snapshot) { complete(completer, &job) } else { Ok(()) }
            }
            Work::Background(snapshot, background, interrupt) => {
                self.work_in_background(&snapshot, background, &interrupt)
            }
        }
    }

    fn work_in_background(&mut self, snapshot: &Snapshot, background: Background, interrupt: &Interrupt) -> Result<()> {
        let scheduler = self.scheduler.clone();
        let completer = self.completer(&snapshot.settings)?;
        let began = scheduler.clock.now();
        let has_more = match background {
            Background::Prefill => completer.warm_up(snapshot, interrupt).map(|()| true),
            _ => completer.learn(snapshot, true, interrupt),
        };
        let left = match has_more {
            Ok(true) => Background::Adapt,
            Err(Error::Interrupted) => background,
            Ok(false) | Err(_) => Background::Done,
        };
        scheduler.finish_background(snapshot, background, began, left);
        if has_more? && background == Background::Adapt {
            scheduler.reporter.learning();
        }
        Ok(())
    }
}
