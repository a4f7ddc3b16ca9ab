//! Starts our threads below the editor's priority.

use std::thread::{self, JoinHandle};

use thread_priority::{ThreadPriority, set_current_thread_priority};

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
