//! Search results, scaffolds and summaries in the protocol's terms.

use serde_json::{Value, json};

use crate::compose::{Action, Insertion};
use crate::document::position::Encoding;
use crate::document::syntax::Kind;
use crate::search::Hit;

/// Each action, with its command and its title.
pub(super) const ACTIONS: [(Action, &str, &str); 2] = [
    (Action::Scaffold, "attune.scaffold", "Write a scaffold for this comment"),
    (Action::Summary, "attune.summary", "Draft a doc comment"),
];
pub(super) const KIND: &str = "refactor.rewrite";

/// A code action. It only names a command, because editors ask for actions at every move of the cursor.
pub(super) fn code_action(action: Action, at: &Value) -> Value {
    let (_, command, title) = ACTIONS.into_iter().find(|known| known.0 == action).expect("every action is listed");
    json!({"title": title, "kind": KIND, "command": {"title": title, "command": command, "arguments": [at]}})
}

/// An insertion into `text`, both as plain text and as a snippet.
pub(super) fn insertion(insertion: &Insertion, text: &str, encoding: Encoding) -> Value {
    let at = encoding.position(text, insertion.offset);
    json!({"range": {"start": at, "end": at}, "text": insertion.text, "snippet": insertion.snippet()})
}

/// The workspace edit for what [`insertion`] gave. With a `version`, the client can refuse it if the document has moved on.
pub(super) fn edit(uri: &str, version: Option<i32>, insertion: &Value, as_snippet: bool) -> Value {
    let range = &insertion["range"];
    let edit = match as_snippet {
        true => json!({"range": range, "snippet": {"kind": "snippet", "value": insertion["snippet"]}}),
        false => json!({"range": range, "newText": insertion["text"]}),
    };
    match version.is_some() || as_snippet {
        true => json!({"documentChanges": [{"textDocument": {"uri": uri, "version": version}, "edits": [edit]}]}),
        false => json!({"changes": {uri: [edit]}}),
    }
}

/// A hit as a `SymbolInformation`, with the rest of what is known of it beside that.
pub(super) fn symbol(hit: &Hit, encoding: Encoding) -> Option<Value> {
    let line = format!("{}{}", hit.before_name, hit.name);
    let at = |offset: usize| json!({"line": hit.line - 1, "character": encoding.position(&line, offset).character});
    let range = json!({"start": at(hit.before_name.len()), "end": at(line.len())});
    // The protocol's numbers for a function, a class and an object.
    let kind = match hit.kind {
        Kind::Function => 12,
        Kind::Contract => 5,
        Kind::Statement => 19,
    };
    let location = json!({"uri": url::Url::from_file_path(&hit.path).ok()?.as_str(), "range": range});
    Some(
        json!({"name": hit.name, "kind": kind, "location": location, "summary": hit.summary, "excerpt": hit.excerpt, "score": hit.score}),
    )
}
