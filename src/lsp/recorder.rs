//! Records the edits to one document as a trace, when the user asks.

use std::path::PathBuf;

use parking_lot::Mutex;

use super::masking::Masking;
use crate::base::{Result, cache};
use crate::document::Language;
use crate::document::trace::{Patch, Transaction};

pub(super) struct Recorder {
    pub document: String,
    pub path: PathBuf,
    file: Option<PathBuf>,
    /// Edits wait here for the next save, so that none waits for one.
    unsaved: Mutex<Vec<Transaction>>,
    /// With whether the file on disk has all of it.
    trace: Mutex<(Masking, bool)>,
}

impl Recorder {
    pub fn start(document: &str, text: &str, language: &'static Language, roots: &[PathBuf]) -> Result<Self> {
        // A replay in the project must know which file this is, or it would learn from the finished one.
        let named = std::path::Path::new(document);
        let within =
            roots.iter().filter_map(|root| named.strip_prefix(root).ok()).min_by_key(|path| path.iter().count());
        let name = format!("{}.json.gz", jiff::Timestamp::now().strftime("%Y-%m-%d-%H%M%S-%3f"));
        let recorder = Self {
            document: document.into(),
            path: super::data_folder()?.join("traces").join(name),
            file: within.map(PathBuf::from).or_else(|| named.file_name().map(PathBuf::from)),
            unsaved: Mutex::default(),
            trace: Mutex::new((Masking::new(text, language), false)),
        };
        recorder.save().map(|()| recorder)
    }

    pub fn record(&self, patches: Vec<Patch>) {
        self.unsaved.lock().push(Transaction { time: jiff::Timestamp::now(), patches });
    }

    /// Notes that the document has been opened again, with `text`.
    pub fn reload(&self, text: &str) {
        let mut trace = self.trace.lock();
        self.catch_up(&mut trace);
        self.record(super::changes::Edit::between(trace.0.text(), text).patches);
    }

    fn catch_up(&self, (masking, is_saved): &mut (Masking, bool)) {
        let unsaved = std::mem::take(&mut *self.unsaved.lock());
        *is_saved &= unsaved.is_empty();
        for transaction in unsaved {
            masking.apply(transaction);
        }
    }

    /// Writes the trace so far, unless that has been done.
    pub fn save(&self) -> Result<()> {
        let mut trace = self.trace.lock();
        self.catch_up(&mut trace);
        let (masking, is_saved) = &mut *trace;
        if !*is_saved {
            let _lock = cache::lock_private(self.path.parent().expect("it is in the data folder"))?;
            masking.trace(self.file.clone()).save(&self.path)?;
            *is_saved = true;
        }
        Ok(())
    }
}
