//! Starts our threads: below the editor's priority, or side by side for a long job.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};

use thread_priority::{ThreadPriority, set_current_thread_priority};

use crate::error::Result;
use crate::progress::{Progress, Report};

/// How far a thread gives way to the rest of the machine.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Priority {
    /// A little: someone may be waiting for it. The runtime's threads inherit this.
    Low = 40,
    /// A lot: on a busy core it gets about a tenth of the time.
    Background = 23,
}

pub(crate) fn spawn(name: &str, priority: Priority, work: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
    let run = move || {
        let level = (priority as u8).try_into().expect("a level from 0 to 99");
        // A process that was started lower still may not raise itself, and that is as good.
        set_current_thread_priority(ThreadPriority::Crossplatform(level)).ok();
        work();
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
pub(crate) fn map<I: Sync, T, R: Send>(
    task: &str,
    items: &[I],
    threads: usize,
    report: Report,
    tool: impl Fn() -> Result<T> + Sync,
    work: impl Fn(&mut T, &I) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let (next, results) = (AtomicUsize::new(0), parking_lot::Mutex::new(Vec::new()));
    let run = || -> Result<()> {
        let mut tool = tool()?;
        while let Some(index) = Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < items.len()) {
            report(Progress { task, done: index as u64, total: items.len() as u64 });
            let result = work(&mut tool, &items[index]).inspect_err(|_| next.store(items.len(), Ordering::Relaxed))?;
            results.lock().push((index, result));
        }
        Ok(())
    };
    thread::scope(|scope| {
        let running: Vec<_> = (0..threads.min(items.len())).map(|_| scope.spawn(run)).collect();
        running.into_iter().try_for_each(|thread| thread.join().expect("a working thread panicked"))
    })?;
    let mut results = results.into_inner();
    results.sort_by_key(|result| result.0);
    Ok(results.into_iter().map(|result| result.1).collect())
}
