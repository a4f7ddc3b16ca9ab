//! Saves what the user has recorded while the server runs, and ends the process when its editor is gone.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::recorder::Recorder;
use super::statistics::Statistics;
use crate::base::threads::{self, Priority};

/// How often what is new is saved, which is the most that a kill can lose, and how often the editor is looked for.
const TICK: Duration = Duration::from_secs(1);
/// How long the last answers and the caches have to be written, once the server is to end.
const GRACE: Duration = Duration::from_secs(3);

/// What must outlive the process.
#[derive(Default)]
pub(super) struct Records {
    pub statistics: Statistics,
    pub recorder: Mutex<Option<Arc<Recorder>>>,
    /// The last failure that was logged.
    failure: Mutex<String>,
}

impl Records {
    /// Records that are saved as they change, and when a signal ends the process.
    pub fn kept() -> Arc<Self> {
        let records = Arc::new(Self::default());
        let (ticking, signalled) = (records.clone(), records.clone());
        threads::spawn("saver", Priority::Low, move || {
            loop {
                std::thread::sleep(TICK);
                threads::catch_panic("saving the counts and the recording", || ticking.save());
            }
        });
        if let Err(error) = ctrlc::set_handler(move || signalled.save_and_exit(1)) {
            tracing::warn!("a signal will end the server before it has saved: {error}");
        }
        records
    }

    pub fn save(&self) {
        let recorder = self.recorder.lock().clone();
        let outcomes = [self.statistics.save(), recorder.map_or(Ok(()), |recorder| recorder.save())];
        let failure: String = outcomes.into_iter().filter_map(Result::err).map(|error| format!("; {error}")).collect();
        if std::mem::replace(&mut *self.failure.lock(), failure.clone()) != failure && !failure.is_empty() {
            tracing::warn!("the counts or the recording could not be saved{failure}");
        }
    }

    /// Ends the process without waiting for its other threads, which may be stuck in a download or deep in a pass. No exit
    /// handler runs, because ONNX Runtime's would pull its state from under such a pass.
    pub fn save_and_exit(&self, code: i32) -> ! {
        self.save();
        // SAFETY: it takes no pointer, and every file that matters is written whole or not at all.
        unsafe { libc::_exit(code) }
    }

    /// Ends the process soon, whatever it is still waiting for then.
    pub fn exit_soon(self: Arc<Self>, code: i32) {
        std::thread::spawn(move || {
            std::thread::sleep(GRACE);
            self.save_and_exit(code)
        });
    }

    /// Ends the process once the editor's has ended. One that cannot be seen from here, as in a container, is not followed.
    pub fn exit_with(self: Arc<Self>, editor: u32) {
        let (Ok(mut system), editor) = (System::new(), Pid::from_u32(editor)) else { return };
        let mut start_time = move || {
            let nothing = ProcessRefreshKind::nothing().without_tasks();
            system.refresh_processes_specifics(ProcessesToUpdate::Some(&[editor]), true, nothing);
            let process = system.process(editor).filter(|process| process.status() != ProcessStatus::Zombie);
            process.map(|process| process.start_time())
        };
        let Some(started) = start_time() else { return };
        threads::spawn("editor", Priority::Low, move || {
            while start_time() == Some(started) {
                std::thread::sleep(TICK);
            }
            self.save_and_exit(1)
        });
    }
}
