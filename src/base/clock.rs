//! The time, which tests can set.

use std::time::Instant;

use parking_lot::{Condvar, MutexGuard};

#[derive(Debug, Clone)]
pub(crate) enum Clock {
    System,
    /// It stands still, but for jumping to the end of each wait.
    #[cfg(test)]
    Manual(std::sync::Arc<parking_lot::Mutex<Instant>>),
}

impl Clock {
    pub fn now(&self) -> Instant {
        match self {
            Self::System => Instant::now(),
            #[cfg(test)]
            Self::Manual(now) => *now.lock(),
        }
    }

    /// Waits until `condition` is notified, or else until `deadline`.
    pub fn wait_until<T>(&self, condition: &Condvar, guard: &mut MutexGuard<T>, deadline: Instant) {
        match self {
            Self::System => drop(condition.wait_until(guard, deadline)),
            #[cfg(test)]
            Self::Manual(_) => self.advance(deadline.saturating_duration_since(self.now())),
        }
    }
}

#[cfg(test)]
impl Clock {
    /// It starts a day ahead, so that no deadline taken from it passes in real time.
    pub fn manual() -> Self {
        Self::Manual(std::sync::Arc::new((Instant::now() + std::time::Duration::from_hours(24)).into()))
    }

    pub fn advance(&self, time: std::time::Duration) {
        let Self::Manual(now) = self else { panic!("the system's clock cannot be set") };
        *now.lock() += time;
    }
}
