//! Shows progress on standard error: a bar on a terminal, and otherwise a line for each task.

use crate::base::{Progress, Report};
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;

#[derive(Default)]
pub struct Bars(Mutex<Option<ProgressBar>>);

impl Bars {
    pub fn report(&self, progress: Progress) {
        let mut current = self.0.lock();
        if let Some(old) = current.take_if(|bar| bar.message() != progress.task) {
            old.finish_and_clear();
        }
        let bar = current.get_or_insert_with(|| {
            let style =
                ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {eta:>4}").expect("a valid template");
            let bar = ProgressBar::new(progress.total).with_style(style).with_message(progress.task.to_owned());
            if bar.is_hidden() {
                eprintln!("{}", progress.task);
            }
            bar
        });
        bar.set_length(progress.total);
        bar.set_position(progress.done);
    }

    /// Writes a line above the bar.
    pub fn say(&self, line: &str) {
        self.0.lock().clone().unwrap_or_else(ProgressBar::hidden).suspend(|| eprintln!("{line}"));
    }

    pub fn clear(&self) {
        if let Some(bar) = self.0.lock().take() {
            bar.finish_and_clear();
        }
    }

    /// Runs `job` with its progress shown.
    pub fn during<T>(&self, job: impl FnOnce(Report) -> T) -> T {
        let result = job(&|progress| self.report(progress));
        self.clear();
        result
    }
}
