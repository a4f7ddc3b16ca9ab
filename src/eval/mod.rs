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
pub mod trace;

pub use compose::{ComposePlan, ComposeReport, ComposeRow, compose};
pub use devices::{DeviceRow, DevicesReport, devices};
pub use holes::Kind;
pub use replay::{Playback, ReplayReport, Replayed, replay};
pub use report::Sheet;
pub use run::{Load, Moment, Plan};
pub use search::{Ranks, SearchPlan, SearchReport, SearchRow, search};
pub use stats::{Estimate, Latency};
pub use subject::{Contender, Row};
pub use summary::{Figures, HolesReport, RowReport, holes};
pub use tokens::{Class, TokenFigures, TokenRow, TokenRowReport, TokensPlan, TokensReport, tokens};
