//! The search adapter, and the steps that fit it to pairs.
//!
//! A snippet's score is `qᵀ M c + w · f`, for the vectors `q` and `c` of the query and the snippet and their lexical
//! features `f`. `M` is applied to the query alone, so no vector in an index changes when the adapter does.

use nalgebra::{DMatrix, DVector};

use super::encoder::{Encoder, Vector, WIDTH};
use super::pool::{FEATURES, Lexicon, Pool, Query, Terms};
use super::{Pair, words};
use crate::adapt::meta::Adaptable;
use crate::base::{Report, Result, threads};
use crate::model::Matrices;
use crate::runtime::optimiser::{Adam, Recipe};
use crate::runtime::{Interrupt, Runtime};

/// Scores are this many times what the weights give, so that one rate suits both `M` and `w`.
const GAIN: f32 = 10.0;
const RATE: f32 = 2e-3;
/// The most pairs that are each other's rivals, and how many of their queries make a step.
pub(crate) const RIVALS: usize = 500;
const BATCH: usize = 128;
const MOST_STEPS: usize = 400;
/// With fewer pairs there is nothing to learn.
pub(crate) const FEWEST_PAIRS: usize = 8;

/// `M`, with a column for each component of the query, and then `w`.
#[derive(Debug, Clone)]
pub(crate) struct Adapter(pub Vec<DMatrix<f32>>);

/// The file of shipped weights.
pub(crate) fn shipped() -> Result<Matrices> {
    Matrices::shipped(include_bytes!("../../models/minilm/adapter.safetensors"))
}

impl Adapter {
    /// The cosine and BM25, in the shares that do best with no training.
    pub fn untrained() -> Self {
        Self(vec![
            DMatrix::identity(WIDTH, WIDTH) * 1.5,
            DMatrix::from_fn(FEATURES, 1, |row, _| 0.08 * f32::from(row == 0)),
        ])
    }

    /// The meta-learned start.
    pub fn shipped() -> Result<Self> {
        shipped()?.list("start").map(Self)
    }

    /// What a snippet's vector is multiplied by.
    pub fn probe(&self, query: &Vector) -> DVector<f32> {
        self.0[0].tr_mul(&query.values()) * GAIN
    }

    pub fn weigh(&self, features: &[f32; FEATURES]) -> f32 {
        features.iter().zip(&self.0[1]).map(|(feature, weight)| feature * weight).sum::<f32>() * GAIN
    }
}

/// A pair as it is learned from.
#[derive(Debug, Clone)]
pub(crate) struct Example {
    pub query: Query,
    pub terms: Terms,
    pub vector: Vector,
}

impl Example {
    pub fn of(pair: &Pair, encoder: &Encoder, lexicon: &mut Lexicon) -> Result<Self> {
        let (name, vector) = (words::defined_name(&pair.code), Some(encoder.query(&pair.query)?));
        let query = Query { terms: lexicon.query(&pair.query), vector };
        Ok(Self { query, terms: lexicon.snippet(name, &pair.code), vector: encoder.code(name, &pair.code)? })
    }

    pub fn all(pairs: &[Pair], encoder: &Encoder, threads: usize, report: Report) -> Result<Vec<Self>> {
        threads::map(
            "Encoding the pairs",
            pairs,
            threads,
            report,
            || Ok(Lexicon::default()),
            |lexicon, pair| Self::of(pair, encoder, lexicon),
        )
    }

    /// Their snippets, each numbered by its place.
    pub fn pool(examples: &[Self]) -> Pool<()> {
        let mut pool = Pool::default();
        for example in examples {
            pool.insert(example.terms.clone(), Some(example.vector.clone()), ());
        }
        pool
    }
}

/// Pairs that are each other's rivals.
pub(crate) struct Contest<'a> {
    examples: &'a [Example],
    /// For each query, the features of every snippet.
    features: Vec<Vec<f32>>,
}

impl<'a> Contest<'a> {
    pub fn new(examples: &'a [Example]) -> Self {
        let pool = Example::pool(examples);
        Self { examples, features: examples.iter().map(|example| pool.all_features(&example.query.terms)).collect() }
    }

    /// The places of up to `count` queries.
    pub fn draw(&self, count: usize, random: &mut fastrand::Rng) -> Vec<usize> {
        let mut places: Vec<usize> = (0..self.examples.len()).collect();
        random.shuffle(&mut places);
        places.truncate(count);
        places
    }
}

/// Descends the cross entropy of picking each query's own snippet from among its rivals.
pub(crate) struct Tuner(Adam);

impl Tuner {
    pub fn new(runtime: &Runtime) -> Result<Self> {
        let adam = Adam::new(runtime, &Adapter::untrained().0, Recipe::default(), |g, weights| {
            let dense = g.dots(g.dots(g.input::<f32>("queries"), weights[0]), g.input::<f32>("snippets"));
            let lexical = g.reshape(g.dots(g.input::<f32>("features"), weights[1]), dense);
            g.surprisal(g.scale(g.add(dense, lexical), GAIN), g.input::<i64>("labels"))
        });
        adam.map(Self)
    }

    fn feed(&mut self, contest: &Contest, places: &[usize]) -> Result<()> {
        let (batch, rivals) = (&mut self.0.batch, contest.examples.len());
        let values = |vector: &Vector| Vec::<f32>::from(vector.values().data);
        let queries = places.iter().flat_map(|&place| &contest.examples[place].query.vector).flat_map(values);
        batch.set("queries", &[places.len(), WIDTH], queries.collect())?;
        batch.set(
            "snippets",
            &[rivals, WIDTH],
            contest.examples.iter().flat_map(|example| values(&example.vector)).collect(),
        )?;
        let features: Vec<&[f32]> = places.iter().map(|&place| &contest.features[place][..]).collect();
        batch.set("features", &[places.len() * rivals, FEATURES], features.concat())?;
        batch.set("labels", &[places.len(), 1], places.iter().map(|&place| place as i64).collect())
    }

    /// `start`, fine-tuned. Neighbours in `examples` are each other's rivals, so like ones should stand together.
    /// `pause` is called before each step, and may stop the work.
    pub fn tune(&mut self, start: &Adapter, examples: &[Example], pause: &dyn Fn() -> Result<()>) -> Result<Adapter> {
        if examples.len() < FEWEST_PAIRS {
            return Ok(start.clone());
        }
        let (steps, mut random) = ((examples.len() / 4).min(MOST_STEPS), fastrand::Rng::with_seed(0));
        let parts = examples.chunks(examples.len().div_ceil(examples.len().div_ceil(RIVALS)));
        let mut contests: Vec<Contest> =
            parts.map(|part| pause().map(|()| Contest::new(part))).collect::<Result<_>>()?;
        random.shuffle(&mut contests);
        self.0.restart_at(&start.0)?;
        for (step, contest) in contests.iter().cycle().take(steps).enumerate() {
            pause()?;
            self.feed(contest, &contest.draw(BATCH, &mut random))?;
            self.0.step(RATE * (1.0 - step as f32 / steps as f32), &Interrupt::default())?;
        }
        self.0.weights().map(Adapter)
    }
}

/// A task of MAML: a batch of one contest's queries. One step is taken on its first half, and the second is held out.
pub(crate) struct Task<'a>(&'a Contest<'a>, Vec<usize>);

impl<'a> Task<'a> {
    pub fn draw(contest: &'a Contest, random: &mut fastrand::Rng) -> Self {
        Self(contest, contest.draw(2 * BATCH, random))
    }
}

impl Adaptable<Task<'_>> for Tuner {
    fn adapt(&mut self, start: &[DMatrix<f32>], Task(contest, places): &Task) -> Result<Vec<DMatrix<f32>>> {
        self.0.restart_at(start)?;
        self.feed(contest, &places[..places.len() / 2])?;
        self.0.step(RATE, &Interrupt::default()).and_then(|_| self.0.weights())
    }

    fn held_out_gradient(&mut self, Task(contest, places): &Task) -> Result<Vec<DMatrix<f32>>> {
        self.feed(contest, &places[places.len() / 2..]).and_then(|()| self.0.gradient())
    }
}
