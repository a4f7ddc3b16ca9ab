//! Measures completers: on holes in real projects, and on recorded typing.

mod client;
mod compose;
mod devices;
mod holes;
mod llama;
mod replay;
mod report;
mod run;
mod search;
mod stats;
mod subject;
mod summary;
mod tokens;

pub use compose::{ComposePlan, compose};
pub use devices::devices;
pub use holes::Kind;
pub use replay::{Playback, replay};
pub use report::Sheet;
pub use run::{Load, Plan};
pub use search::{SearchPlan, search};
pub use subject::{Contender, Row};
pub use summary::{Figures, holes};
pub use tokens::{TokensPlan, tokens};
