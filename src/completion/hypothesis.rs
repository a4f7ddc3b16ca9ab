//! What a search has found.

/// Text for the rest of the line, and how far it can be trusted.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Hypothesis {
    pub text: String,
    /// The lengths at which the text may be cut, shortest first, each with the probability that it is right so far.
    pub cuts: Vec<(usize, f32)>,
    /// The probability that the line is this text and no more; `None` if the search did not get to the line's end.
    pub whole: Option<f32>,
}

impl Hypothesis {
    /// Keeps the cuts that fall between characters, after something other than space.
    pub fn new(bytes: &[u8], mut cuts: Vec<(usize, f32)>, whole: Option<f32>) -> Self {
        let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        cuts.retain(|&(length, _)| {
            text.get(..length).is_some_and(|start| start.ends_with(|last: char| !last.is_whitespace()))
        });
        Self { whole: whole.filter(|_| text.len() == bytes.len()), text: text.trim_end().into(), cuts }
    }
}
