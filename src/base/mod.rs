//! What every layer uses: settings, errors, limits, files, text and threads.

pub mod cache;
pub mod clock;
pub mod error;
pub mod framing;
pub mod limits;
pub mod model_name;
pub mod progress;
pub mod read;
pub mod settings;
pub mod similarity;
pub mod text;
pub mod threads;

pub(crate) use error::{AtPath, Error, Result};
pub(crate) use progress::{Progress, Report};
pub(crate) use settings::{Device, Settings};
