//! Gathers the candidates for the next token, and what each source of evidence tells the gate about them.
//!
//! A new source is a file here that implements [`Source`], and its line in [`SOURCES`].

mod adapter;
mod line;
mod memory;
mod model;
mod named;
mod names;
mod parallel;
mod shape;

use std::sync::LazyLock;

use self::named::Features;
use crate::adapt::AdapterOutput;
use crate::base::text::{self, Nesting};
use crate::memory::recall::{Recall, Votes};
use crate::memory::{FileContext, ProjectView};
use crate::model::{Head, ModelOutput, Units};

/// One kind of evidence about the next token.
trait Source {
    /// What the names of its features start with.
    const NAME: &str;
    type Row: Features;

    /// Adds its own candidates to those that the sources before it have `proposed`.
    fn propose(_input: &Input, _units: &mut dyn Units, _proposed: &mut Vec<u32>) {}

    /// A row for each candidate. `None` if the source is off, and then its features are zero.
    fn describe(input: &Input, candidates: &[Candidate]) -> Option<Vec<Self::Row>>;
}

/// Weights that were trained without a source give its features no weight, and so keep working.
const SOURCES: &[Registered] = &[
    Registered::of::<line::Line>(),
    Registered::of::<shape::Shape>(),
    Registered::of::<model::BaseModel>(),
    Registered::of::<adapter::Adapter>(),
    Registered::of::<memory::Memory>(),
    Registered::of::<names::Names>(),
    Registered::of::<parallel::ParallelLines>(),
];

/// A [`Source`] without its types.
struct Registered {
    name: &'static str,
    fields: &'static [(&'static str, usize)],
    width: usize,
    propose: fn(&Input, &mut dyn Units, &mut Vec<u32>),
    /// Writes its rows into a matrix of all the features, from a column on.
    write: fn(&Input, &[Candidate], &mut [f32], usize),
}

impl Registered {
    const fn of<S: Source>() -> Self {
        Self {
            name: S::NAME,
            fields: S::Row::FIELDS,
            width: S::Row::WIDTH,
            propose: S::propose,
            write: |input, candidates, matrix, column| {
                let rows = matrix.chunks_mut(feature_names().len());
                for (features, row) in S::describe(input, candidates).into_iter().flatten().zip(rows) {
                    features.write(&mut row[column..]);
                }
            },
        }
    }
}

/// The gate's inputs in order, such as `line.in_string` and `memory.likeness.3`.
pub(crate) fn feature_names() -> &'static [String] {
    static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let mut names = Vec::new();
        for source in SOURCES {
            for &(field, count) in source.fields {
                let name = format!("{}.{field}", source.name);
                names.extend((0..count).map(|index| if count == 1 { name.clone() } else { format!("{name}.{index}") }));
            }
        }
        names
    });
    &NAMES
}

/// All that a source may look at.
struct Input<'a> {
    context: &'a FileContext,
    /// `None` when the memory is off.
    project: Option<&'a ProjectView>,
    prefix: LinePrefix<'a>,
    nesting: Nesting,
    votes: Option<&'a Votes>,
    prediction: Option<Prediction<'a>>,
}

/// A possible next unit. The last candidate has none, and stands for everything else.
struct Candidate<'a> {
    unit: Option<u32>,
    bytes: Option<&'a [u8]>,
    is_canonical: bool,
    base_log_prob: f32,
    adapted_log_prob: f32,
}

/// The candidates at one position. A last row stands for everything else.
#[derive(Debug, Clone)]
pub(crate) struct CandidateTable {
    pub units: Vec<u32>,
    /// The logit of each row before the gate.
    pub priors: Vec<f32>,
    /// A value for each of [`feature_names`] in each row. Empty if only the model has a say: then there is nothing to weigh.
    pub features: Vec<f32>,
    /// The adapted model's probability of everything else.
    pub rest: f32,
}

/// The model's view of one position.
#[derive(Clone, Copy)]
pub(crate) struct Prediction<'a> {
    pub head: &'a Head,
    pub output: &'a ModelOutput,
    pub adapter_output: Option<&'a AdapterOutput>,
    pub prompt_tokens: usize,
}

impl Prediction<'_> {
    /// A token's log-probability before and after adaptation.
    pub fn log_probs(&self, token: u32) -> [f32; 2] {
        let base = self.head.log_prob(self.output, token);
        [
            base,
            self.adapter_output.map_or(base, |adapter_output| {
                adapter_output.get(token).map_or(base + adapter_output.others, |adapted_token| adapted_token.log_prob)
            }),
        ]
    }
}

/// A position in the line being completed.
#[derive(Clone, Copy)]
pub(crate) struct LinePrefix<'a> {
    /// The whole line so far.
    pub line: &'a [u8],
    /// The end of `line` that the next token must spell.
    pub pending: &'a [u8],
}

impl<'a> LinePrefix<'a> {
    /// What a unit adds to the line.
    fn addition<'b>(&self, unit: &'b [u8]) -> &'b [u8] {
        unit.get(self.pending.len()..).unwrap_or_default()
    }

    fn word(&self) -> &'a [u8] {
        &self.line[text::word_start(self.line)..]
    }
}

/// Everything that bears on one line but the model.
pub(crate) struct Evidence<'a> {
    context: &'a FileContext,
    /// Both are `None` when the memory is off.
    project: Option<&'a ProjectView>,
    recall: Option<Recall<'a>>,
    pub units: Box<dyn Units + 'a>,
}

impl<'a> Evidence<'a> {
    pub fn new(context: &'a FileContext, project: Option<&'a ProjectView>, units: impl Units + 'a) -> Self {
        Self { context, project, recall: project.map(|project| Recall::new(context, project)), units: Box::new(units) }
    }

    pub fn votes(&mut self, prefix: LinePrefix) -> Option<Votes> {
        Some(self.recall.as_mut()?.votes(prefix.line, prefix.pending, &mut *self.units))
    }

    /// The distinct units that the sources propose and that agree with the pending text, and the line's end.
    fn candidates(&mut self, input: &Input) -> Vec<u32> {
        let (mut proposed, pending) = (Vec::new(), input.prefix.pending);
        for source in SOURCES {
            (source.propose)(input, &mut *self.units, &mut proposed);
        }
        if pending.is_empty() {
            proposed.extend(self.units.first(b"\n"));
        }
        let mut distinct = Vec::with_capacity(proposed.len());
        for unit in proposed {
            let bytes = self.units.bytes(unit);
            if !distinct.contains(&unit) && (bytes.starts_with(pending) || pending.starts_with(bytes)) {
                distinct.push(unit);
            }
        }
        distinct
    }

    pub fn table(
        &mut self,
        prefix: LinePrefix,
        votes: Option<&Votes>,
        prediction: Option<Prediction>,
    ) -> CandidateTable {
        let nesting = Nesting::of(prefix.line, &self.context.language().quotes);
        let input = Input { context: self.context, project: self.project, prefix, nesting, votes, prediction };
        let units = self.candidates(&input);
        let mut log_probs: Vec<[f32; 2]> =
            units.iter().map(|&unit| prediction.map_or([0.0; 2], |prediction| prediction.log_probs(unit))).collect();
        let rest = [0, 1].map(|stage| (1.0 - log_probs.iter().map(|pair| pair[stage].exp()).sum::<f32>()).max(1e-5));
        log_probs.push(if prediction.is_some() { rest.map(f32::ln) } else { [0.0; 2] });
        let priors = log_probs.iter().map(|&[base, _]| base);
        if votes.is_none() && prediction.and_then(|prediction| prediction.adapter_output).is_none() {
            return CandidateTable { priors: priors.collect(), units, features: Vec::new(), rest: rest[1] };
        }
        let features = self.features(&input, &units, &log_probs);
        // How improbable the model finds a name that it has never seen says little, so the prior has a floor.
        CandidateTable { priors: priors.map(|prior| prior.max(-9.0)).collect(), units, features, rest: rest[1] }
    }

    fn features(&mut self, input: &Input, units: &[u32], log_probs: &[[f32; 2]]) -> Vec<f32> {
        let canonical = self.units.first(input.prefix.pending);
        let candidate = |(row, &[base_log_prob, adapted_log_prob]): (usize, &[f32; 2])| {
            let unit = units.get(row).copied();
            let bytes = unit.map(|unit| self.units.bytes(unit));
            Candidate { unit, bytes, is_canonical: unit == canonical, base_log_prob, adapted_log_prob }
        };
        let candidates: Vec<Candidate> = log_probs.iter().enumerate().map(candidate).collect();
        let mut matrix = vec![0.0; candidates.len() * feature_names().len()];
        let mut column = 0;
        for source in SOURCES {
            (source.write)(input, &candidates, &mut matrix, column);
            column += source.width;
        }
        matrix
    }
}
