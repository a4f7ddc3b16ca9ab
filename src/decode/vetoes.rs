//! What the user has shown that they do not want.

use crate::page::Site;

/// How many renamed names, and how many dismissed lines, are remembered.
const KEPT: usize = 64;

#[derive(Debug, Clone, Default)]
pub(crate) struct Vetoes {
    /// Names that were replaced by others.
    renamed: Vec<String>,
    /// Lines as far as a dismissed suggestion would have taken them, each with the key of its page.
    dismissed: Vec<(u64, String)>,
}

fn remember<T>(list: &mut Vec<T>, item: T) {
    list.drain(..(list.len() + 1).saturating_sub(KEPT));
    list.push(item);
}

impl Vetoes {
    pub fn rename(&mut self, old: &str, new: &str) {
        self.renamed.retain(|name| name != old && name != new);
        remember(&mut self.renamed, old.into());
    }

    pub fn dismiss(&mut self, page: u64, line: String) {
        remember(&mut self.dismissed, (page, line));
    }

    /// What holds for a user who asks: they want to see even what they have dismissed.
    pub fn when_asked(self) -> Self {
        Self { dismissed: Vec::new(), ..self }
    }

    /// Whether `name` was replaced by another, and is nowhere on the page any more.
    pub fn is_renamed(&self, name: &str, site: &Site) -> bool {
        self.renamed.iter().any(|old| old == name) && site.page.body().names.get(name.as_bytes()).count == 0
    }

    /// Whether `line` would bring back some of a dismissed suggestion that the user has yet to type past.
    pub fn is_dismissed(&self, line: &str, site: &Site) -> bool {
        self.dismissed.iter().any(|(page, dismissed)| {
            let is_ahead = *page == site.page.key && site.typed().len() < dismissed.len();
            is_ahead && (line.starts_with(dismissed.as_str()) || dismissed.starts_with(line))
        })
    }
}
