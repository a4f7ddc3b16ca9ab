//! What the user has shown that they do not want.

use crate::memory::CursorContext;

/// How many renamed names, and how many dismissed lines, are remembered.
const KEPT: usize = 64;

#[derive(Debug, Clone, Default)]
pub(crate) struct Rejections {
    /// Names that were replaced by others.
    renamed: Vec<String>,
    /// Lines as far as a dismissed suggestion would have taken them, each with the key of its file context.
    dismissed: Vec<(u64, String)>,
}

fn remember<T>(list: &mut Vec<T>, item: T) {
    list.drain(..(list.len() + 1).saturating_sub(KEPT));
    list.push(item);
}

impl Rejections {
    pub fn rename(&mut self, old: &str, new: &str) {
        self.renamed.retain(|name| name != old && name != new);
        remember(&mut self.renamed, old.into());
    }

    pub fn dismiss(&mut self, context: u64, line: String) {
        remember(&mut self.dismissed, (context, line));
    }

    /// What holds for a user who asks: they want to see even what they have dismissed.
    pub fn when_asked(self) -> Self {
        Self { dismissed: Vec::new(), ..self }
    }

    /// Whether `name` was replaced by another, and is nowhere in the file any more.
    pub fn is_renamed(&self, name: &str, cursor: &CursorContext) -> bool {
        self.renamed.iter().any(|old| old == name) && cursor.context.body().names.get(name.as_bytes()).count == 0
    }

    /// Whether `line` would bring back some of a dismissed suggestion that the user has yet to type past.
    pub fn is_dismissed(&self, line: &str, cursor: &CursorContext) -> bool {
        self.dismissed.iter().any(|(context, dismissed)| {
            let is_ahead = *context == cursor.context.key && cursor.typed().len() < dismissed.len();
            is_ahead && (line.starts_with(dismissed.as_str()) || dismissed.starts_with(line))
        })
    }
}
