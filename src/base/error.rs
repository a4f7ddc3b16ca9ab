//! The library's error type. Every message is one line and names its cause.

use std::path::{Path, PathBuf};

use super::settings::Device;

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. No variant holds source text, so all are safe to log.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting has an unknown key or a wrong value.
    #[error("{0}")]
    Setting(String),
    /// A file, position or trace given by the user cannot be used.
    #[error("{0}")]
    Input(String),
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// A download failed or was forbidden.
    #[error("cannot fetch {what}: {cause}")]
    Fetch {
        /// What was wanted.
        what: String,
        /// Why it did not arrive.
        cause: String,
    },
    /// ONNX Runtime could not be loaded or refused a graph.
    #[error("ONNX Runtime: {0}")]
    Runtime(String),
    /// A GPU cannot be used.
    #[error("device `{device}` cannot run: {cause}")]
    Device {
        /// The device that was wanted.
        device: Device,
        /// What went wrong with it.
        cause: String,
    },
    /// A model's files are damaged or unsupported.
    #[error("model: {0}")]
    Model(String),
    /// The model could not be loaded, for the reason given.
    #[error("{0}")]
    Unavailable(String),
    /// A completer under measurement failed.
    #[error("{0}")]
    Peer(String),
    /// Newer work pre-empted this work.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// Stands for a panic, which has been logged.
    pub(crate) fn internal() -> Self {
        Self::Unavailable("an internal error; see the log".into())
    }

    /// Names the GPU in an error of the runtime.
    pub(crate) fn on(self, device: Device) -> Self {
        match self {
            // What comes before that is a place in the runtime's own source.
            Self::Runtime(cause) if device.is_gpu() => {
                Self::Device { device, cause: cause.rsplit("FAIL : ").next().unwrap_or(&cause).trim().into() }
            }
            other => other,
        }
    }
}

/// Names the path in an I/O error.
pub(crate) trait AtPath<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> AtPath<T> for std::io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { path: path.to_owned(), cause })
    }
}

/// Wraps a library's error as a fault in the model's files.
pub(crate) fn bad_model(cause: impl std::fmt::Display) -> Error {
    Error::Model(cause.to_string())
}
