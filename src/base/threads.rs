//! Starts our threads: below the editor's priority, or side by side for a long job.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use rayon::prelude::*;
use thread_priority::{ThreadPriority, set_current_thread_priority};

use super::error::Result;
use super::progress::{Progress, Report};

/// How far a thread gives way to the rest of the machine.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Priority {
    /// A little: someone may be waiting for it. The runtime's threads inherit this.
    Low = 40,
    /// A lot: on a busy core it gets about a tenth of the time.
    Background = 23,
}

/// Does one piece of a thread's work. A panic is logged as a failure in `what`, and gives `None`.
pub(crate) fn catch_panic<T>(what: &str, work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).inspect_err(|_| tracing::error!("an internal error cut short {what}")).ok()
}

/// A thread that does one thing after another should wrap each in [`catch_panic`].
pub(crate) fn spawn(name: &'static str, priority: Priority, work: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
    let run = move || {
        let level = (priority as u8).try_into().expect("a level from 0 to 99");
        // A process that was started lower still may not raise itself, and that is as good.
        set_current_thread_priority(ThreadPriority::Crossplatform(level)).ok();
        catch_panic(name, work);
    };
    thread::Builder::new().name(name.into()).spawn(run).expect("the system can start a thread")
}

/// Gives freed memory back to the system, once the other threads have let go of theirs. Only glibc needs to be told.
pub(crate) fn release_memory_soon() {
    static IS_DUE: AtomicBool = AtomicBool::new(false);
    if !IS_DUE.swap(true, Ordering::Relaxed) {
        spawn("trim", Priority::Background, || {
            thread::sleep(std::time::Duration::from_secs(1));
            IS_DUE.store(false, Ordering::Relaxed);
            // SAFETY: it takes no pointer, and may be called from any thread.
            #[cfg(all(target_os = "linux", target_env = "gnu"))]
            unsafe {
                libc::malloc_trim(0)
            };
        });
    }
}

/// Maps `items` on `threads` threads, each with a tool of its own. The results keep their order.
pub(crate) fn map<I: Sync, T: Send, R: Send>(
    task: &str,
    items: &[I],
    threads: usize,
    report: Report,
    tool: impl Fn() -> Result<T> + Sync,
    work: impl Fn(&mut T, &I) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let (begun, idle_tools) = (AtomicU64::new(0), Mutex::new(Vec::new()));
    let run = |item: &I| {
        report(Progress { task, done: begun.fetch_add(1, Ordering::Relaxed), total: items.len() as u64 });
        // A tool can be a whole model, and rayon's `map_init` would make many more than one for each thread.
        let idle = idle_tools.lock().pop();
        let mut tool = idle.map_or_else(&tool, Ok)?;
        let result = work(&mut tool, item);
        idle_tools.lock().push(tool);
        result
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.min(items.len()).max(1)).build();
    pool.expect("the system can start a thread").install(|| items.par_iter().with_max_len(1).map(run).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_ends_one_piece_of_work_and_not_its_thread() {
        let results = [0, 2].map(|divisor| catch_panic("dividing", || 4 / std::hint::black_box(divisor)));
        assert_eq!(results, [None, Some(2)]);
    }
}
