//! Records the edits to one document as a trace, when the user asks.

use std::ops::Range;
use std::path::PathBuf;

use crate::error::{AtPath, Result};
use crate::eval::trace::{Patch, Trace, Transaction};

pub(super) struct Recorder {
    pub document: String,
    trace: Trace,
}

impl Recorder {
    pub fn start(document: &str, text: &str, roots: &[PathBuf]) -> Self {
        // A replay in the project must know which file this is, or it would learn from the finished one.
        let path = std::path::Path::new(document);
        let within =
            roots.iter().filter_map(|root| path.strip_prefix(root).ok()).min_by_key(|path| path.iter().count());
        let file = within.map(PathBuf::from).or_else(|| path.file_name().map(PathBuf::from));
        Self {
            document: document.into(),
            trace: Trace { file, start_content: text.into(), end_content: text.into(), txns: Vec::new() },
        }
    }

    /// Starts a transaction.
    pub fn begin(&mut self) {
        self.trace.txns.push(Transaction { time: jiff::Timestamp::now(), patches: Vec::new() });
    }

    pub fn edit(&mut self, range: Range<usize>, inserted: &str) {
        let text = &mut self.trace.end_content;
        let patch = Patch(text[..range.start].chars().count(), text[range.clone()].chars().count(), inserted.into());
        text.replace_range(range, inserted);
        self.trace.txns.last_mut().into_iter().for_each(|transaction| transaction.patches.push(patch.clone()));
    }

    /// Notes that the document has been opened again, with `text`.
    pub fn reload(&mut self, text: &str) {
        let (range, inserted) = crate::text::difference(&self.trace.end_content, text);
        self.begin();
        self.edit(range, inserted);
    }

    /// Writes the trace to the data folder, and gives its path.
    pub fn save(&self) -> Result<PathBuf> {
        let folder = super::data_folder()?.join("traces");
        std::fs::create_dir_all(&folder).at(&folder)?;
        let path = folder.join(format!("{}.json.gz", jiff::Timestamp::now().strftime("%Y-%m-%d-%H%M%S-%3f")));
        self.trace.save(&path).map(|()| path)
    }
}
