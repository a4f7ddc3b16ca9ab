//! The sizes past which input is refused or left out.

use std::time::Duration;

/// The largest document that is served.
pub const DOCUMENT_BYTES: usize = 8 << 20;
/// The largest document that is parsed, as a tree takes up to a hundred times its text. Others are split into words.
pub const PARSED_BYTES: usize = 2 << 20;
/// The most CPU time that parsing so many bytes may take. Real code takes a fraction of it. Past it, the text is plain text.
pub fn parse_time(bytes: usize) -> Duration {
    (Duration::from_millis(100) + Duration::from_micros(bytes as u64)).min(Duration::from_secs(1))
}
/// The longest line that is completed.
pub const LINE_BYTES: usize = 10_000;
/// The most documents that may be open at once.
pub const OPEN_DOCUMENTS: usize = 5_000;
/// The largest file that the project memory reads.
pub const INDEXED_FILE_BYTES: usize = 2 << 20;
/// The most source text that one root's memory holds. Past it, the files nearest to the open ones are kept.
pub const WORKSPACE_BYTES: usize = 160 << 20;
/// The most folders of one root that are watched. The system has only so many watches for all programs.
pub const WATCHED_FOLDERS: usize = 20_000;
/// The longest line that is learned from or put in a prompt. Longer ones are data or generated code.
pub const LEARNED_LINE_BYTES: usize = 500;
/// The most that the indexes of all roots may take in the cache. Past it, those that were used longest ago go.
pub const CACHED_TEXT_BYTES: u64 = 2 << 30;
/// The longest query.
pub const QUERY_BYTES: usize = 10_000;
/// The largest message that the server reads.
pub const MESSAGE_BYTES: u64 = 512 << 20;
/// The largest tokenizer, or file of pairs.
pub const DATA_BYTES: usize = 256 << 20;
