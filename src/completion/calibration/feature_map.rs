//! Fits the adapter's feature map: whitening first, and then meta-learning from that start.

use nalgebra::{DMatrix, DVector};

use super::episodes::Episode;
use crate::adapt::{AdapterGraphs, feature_map};
use crate::base::progress::tracked;
use crate::base::{Error, Report, Result};
use crate::model::{Head, Model, ModelOutput, TokenId};
use crate::runtime::Interrupt;
use crate::runtime::optimiser::{Adam, Recipe};

/// The share of the mean eigenvalue that is added to each, so that flat directions are not blown up.
const RIDGE: f32 = 0.05;
const WHITENING_STATES: usize = 30_000;
/// How many of the largest directions are kept.
const AXES: usize = 768;
/// The width of the feature map.
const FEATURES: usize = 256;
const STEPS_A_FILE: usize = 12;
const RATE: f32 = 7e-4;
const SUPPORT: usize = 768;
const QUERIES: usize = 256;
const SHARPNESS: f32 = 20.0;

type Position = (ModelOutput, TokenId);

/// The mean hidden state, and the projection.
pub(crate) fn fit(
    model: &Model,
    episodes: &[Episode],
    random: &mut fastrand::Rng,
    report: Report,
) -> Result<(DMatrix<f32>, DMatrix<f32>)> {
    let head = &model.head;
    let tasks: Vec<Task> =
        episodes.iter().map(|episode| Task::of(head, episode)).filter(|task| task.windows.len() >= 4).collect();
    let all: Vec<&ModelOutput> =
        tasks.iter().flat_map(|task| task.windows.iter().copied().flatten()).map(|position| &position.0).collect();
    if all.is_empty() {
        return Err(Error::Input("there is too little code to train on".into()));
    }
    let states = ModelOutput::states(all.iter().copied().step_by(all.len().div_ceil(WHITENING_STATES)));
    let width = head.state_width;
    let mut states = DMatrix::from_vec(width, states.len() / width, states);
    let centre = states.column_mean();
    states.column_iter_mut().for_each(|mut state| state -= &centre);
    // Each layer's state gets the same say.
    let scale = |start: usize| (states.ncols() as f32).sqrt() / states.rows(start, head.width).norm();
    let scales: Vec<f32> = (0..width).step_by(head.width).map(scale).collect();
    let scales = DVector::from_fn(width, |row, _| scales[row / head.width]);
    states.column_iter_mut().for_each(|mut state| state.component_mul_assign(&scales));
    let mut covariance = &states * states.transpose() / states.ncols() as f32;
    covariance.set_diagonal(&covariance.diagonal().add_scalar(RIDGE * covariance.trace() / width as f32));
    let whiten = |(variance, axis): (f32, DVector<f32>)| axis.component_mul(&scales) / variance.sqrt();
    let whitening =
        DMatrix::from_columns(&principal_axes(&covariance, random).into_iter().map(whiten).collect::<Vec<_>>());
    let learned = meta_learn(model, &tasks, &centre, &whitening, random, report)?;
    Ok((DMatrix::from_column_slice(width, 1, centre.as_slice()), whitening * learned))
}

/// The [`AXES`] directions of most variance, each with that variance, the largest first. They are found by subspace
/// iteration, because all the eigenvectors of a large model's covariance would take many minutes.
fn principal_axes(covariance: &DMatrix<f32>, random: &mut fastrand::Rng) -> Vec<(f32, DVector<f32>)> {
    let mut basis = DMatrix::from_fn(covariance.nrows(), covariance.nrows().min(AXES + 64), |_, _| random.f32() - 0.5);
    for _ in 0..3 {
        basis = (covariance * basis).qr().q();
    }
    let eigen = (basis.transpose() * (covariance * &basis)).cast::<f64>().symmetric_eigen();
    let axes = basis * eigen.eigenvectors.cast::<f32>();
    let mut axes: Vec<_> =
        eigen.eigenvalues.iter().map(|&variance| variance as f32).zip(axes.column_iter().map(Into::into)).collect();
    axes.sort_by(|a, b| b.0.total_cmp(&a.0));
    axes.truncate(AXES);
    axes
}

/// One file: its support windows, and the lines typed in it.
struct Task<'a> {
    windows: Vec<&'a [Position]>,
    /// Each block's typed positions, and the indexes of the windows that it could see.
    blocks: Vec<(Vec<Position>, Vec<usize>)>,
}

impl<'a> Task<'a> {
    fn of(head: &Head, episode: &'a Episode) -> Self {
        let mut ids: Vec<u64> = episode.windows.keys().copied().collect();
        ids.sort_unstable();
        let windows = ids.iter().map(|id| &episode.windows[id][..]).collect();
        let blocks = episode.blocks.iter().filter(|block| block.windows.len() >= 4).map(|block| {
            let typed = block.lines.iter().flat_map(|line| {
                AdapterGraphs::surprises(head, line.outputs.clone(), &line.forced.tokens[line.forced.first..])
            });
            (typed.collect(), block.windows.iter().filter_map(|window| ids.binary_search(&window.id).ok()).collect())
        });
        Self { windows, blocks: blocks.collect() }
    }

    /// Queries and a support that has not seen them: a typed block and some windows, against the other windows.
    fn split(&self, random: &mut fastrand::Rng) -> Option<[Vec<&Position>; 2]> {
        let (typed, seen) = random.choice(&self.blocks)?;
        let mut seen = seen.clone();
        random.shuffle(&mut seen);
        let (asked, support) = seen.split_at(seen.len() / 5);
        let positions = |windows: &[usize]| windows.iter().flat_map(|&window| self.windows[window]).collect::<Vec<_>>();
        let queries: Vec<&Position> = typed.iter().chain(positions(asked)).take(QUERIES).collect();
        let support: Vec<&Position> = positions(support).into_iter().take(SUPPORT).collect();
        (!queries.is_empty() && !support.is_empty()).then_some([queries, support])
    }
}

/// Learns a map of whitened states under which a position is near the support positions that the same token followed.
///
/// A first step of the adapter moves a token's logit by the summed likeness to those positions, so this is the map
/// from which it learns most. The loss mixes their votes with the base model, which frees the map from what that knows.
fn meta_learn(
    model: &Model,
    tasks: &[Task],
    centre: &DVector<f32>,
    whitening: &DMatrix<f32>,
    random: &mut fastrand::Rng,
    report: Report,
) -> Result<DMatrix<f32>> {
    let (head, width) = (&model.head, model.head.state_width);
    let start = vec![DMatrix::identity(whitening.ncols(), FEATURES.min(whitening.ncols())), DMatrix::zeros(1, 1)];
    let mut adam = Adam::new(&model.runtime, &start, Recipe::default(), |g, weights| {
        let (centre, whitening) = (g.constant(&[width], centre.as_slice()), g.matrix(whitening));
        let [queries, support] = ["queries", "support"]
            .map(|name| feature_map(g, g.dots(g.sub(g.input::<f32>(name), centre), whitening), weights[0]));
        let votes = g.op("Exp", &[g.scale(g.sub(g.dots(queries, support), g.scalar(0.7)), SHARPNESS)]);
        let base = g.input::<f32>("base");
        let trust = g.expand(g.op("Exp", &[g.scale(weights[1], SHARPNESS)]), 0, base);
        let right = g.add(g.sum(g.mul(votes, g.input::<f32>("same")), 1), g.mul(trust, base));
        g.scale(
            g.total(g.sub(g.op("Log", &[g.add(g.sum(votes, 1), trust)]), g.op("Log", &[right]))),
            1.0 / QUERIES as f32,
        )
    })?;
    let steps = tasks.len() * STEPS_A_FILE;
    for step in tracked("Meta-learning the feature map", 0..steps, report) {
        let Some([queries, support]) = tasks[random.usize(..tasks.len())].split(random) else { continue };
        for (name, positions) in [("queries", &queries), ("support", &support)] {
            adam.batch.set(
                name,
                &[positions.len(), width],
                ModelOutput::states(positions.iter().map(|position| &position.0)),
            )?;
        }
        let same = queries.iter().flat_map(|query| support.iter().map(|other| f32::from(query.1 == other.1))).collect();
        adam.batch.set("same", &[queries.len(), support.len()], same)?;
        let base = queries.iter().map(|(output, token)| head.log_prob(output, *token).exp().max(1e-6)).collect();
        adam.batch.set("base", &[queries.len(), 1], base)?;
        adam.step(RATE * (1.0 - step as f32 / steps as f32), &Interrupt::default())?;
    }
    Ok(adam.weights()?.swap_remove(0))
}
