//! Adapts to code that has no pairs: starts from the nearest known domain, and aligns the features with that domain's.

use nalgebra::{DMatrix, DVector};

use super::adapter::{self, Adapter};
use super::encoder::{Vector, WIDTH};
use crate::base::Result;
use crate::base::settings::{Search, When};

/// The domains whose adapters beat the meta-learned start on the code that is nearest to them.
const WINNERS: [&str; 1] = ["solidity"];
/// How many snippets stand for a domain.
const SAMPLE: usize = 128;
/// The weight of the entropy in the transport plan, and how often the plan is balanced.
const SMOOTHING: f32 = 0.05;
const ROUNDS: usize = 60;
/// The dimension of the subspaces that the kernel joins, and its weight beside the features as they are.
const SUBSPACE: usize = 32;
const ALIGNED_SHARE: f32 = 0.3;

/// An even sample of `vectors`, as columns.
pub(crate) fn sample(vectors: &[&Vector]) -> DMatrix<f32> {
    let count = vectors.len().min(SAMPLE);
    let columns: Vec<DVector<f32>> = (0..count).map(|step| vectors[step * vectors.len() / count].values()).collect();
    DMatrix::from_fn(WIDTH, count, |row, column| columns[column][row])
}

/// The cost of moving the unit columns of `a` onto those of `b`, under Sinkhorn's plan.
fn transport(a: &DMatrix<f32>, b: &DMatrix<f32>) -> f32 {
    let costs = a.tr_mul(b).map(|cosine| 1.0 - cosine);
    let kernel = costs.map(|cost| (-cost / SMOOTHING).exp());
    let (mut from, mut to) = (DVector::zeros(a.ncols()), DVector::from_element(b.ncols(), 1.0));
    for _ in 0..ROUNDS {
        from = (&kernel * &to).map(|sum| 1.0 / (sum * a.ncols() as f32));
        to = kernel.tr_mul(&from).map(|sum| 1.0 / (sum * b.ncols() as f32));
    }
    from.dot(&(kernel.component_mul(&costs) * to))
}

/// The Sinkhorn divergence, which is zero between a sample and itself.
fn distance(a: &DMatrix<f32>, b: &DMatrix<f32>) -> f32 {
    transport(a, b) - (transport(a, a) + transport(b, b)) / 2.0
}

/// The `count` directions in which the columns of `sample` vary most.
fn subspace(sample: &DMatrix<f32>, count: usize) -> DMatrix<f32> {
    let (mean, mut centred) = (sample.column_mean(), sample.clone());
    centred.column_iter_mut().for_each(|mut column| column -= &mean);
    centred.svd(true, false).u.expect("it was asked for").columns(0, count).into()
}

/// The geodesic flow kernel `∫ Φ(t) Φ(t)ᵀ dt`, where `Φ` turns from the subspace `source` to `target` by the shortest way.
fn flow_kernel(source: &DMatrix<f32>, target: &DMatrix<f32>) -> DMatrix<f32> {
    let angles = source.tr_mul(target).svd(true, true);
    let (starts, ends) =
        (source * angles.u.expect("it was asked for"), target * angles.v_t.expect("so was this").transpose());
    let mut kernel = DMatrix::zeros(source.nrows(), source.nrows());
    for ((start, end), cosine) in starts.column_iter().zip(ends.column_iter()).zip(&angles.singular_values) {
        // Each direction goes along cos(tθ) · start + sin(tθ) · turn.
        let twice = 2.0 * cosine.min(1.0).acos().max(1e-3);
        let turn = (end - start * *cosine) / (twice / 2.0).sin();
        let (even, mixed) = (twice.sin() / twice / 2.0, (1.0 - twice.cos()) / twice / 2.0);
        kernel += (start * (0.5 + even) + &turn * mixed) * start.transpose();
        kernel += (start * mixed + &turn * (0.5 - even)) * turn.transpose();
    }
    kernel
}

/// The adapter for snippets that come with no pairs, and the known domain that they are nearest to.
pub(crate) fn without_pairs(vectors: &[&Vector], settings: &Search) -> Result<(Adapter, Option<String>)> {
    let (file, mut adapter, target) = (adapter::shipped()?, Adapter::shipped()?, sample(vectors));
    if target.ncols() <= SUBSPACE || (settings.nearest_domain == When::Never && !settings.align) {
        return Ok((adapter, None));
    }
    let measured = |name: &str| {
        file.get(&format!("sample-{name}")).map(|known| (distance(&known, &target), known, name.to_owned()))
    };
    let domains: Vec<_> = file.note("domains")?.split(' ').map(measured).collect::<Result<_>>()?;
    let (_, source, name) = domains.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are domains");
    if settings.nearest_domain == When::Always || (settings.nearest_domain == When::Auto && WINNERS.contains(&&*name)) {
        adapter = Adapter(file.list(&name)?);
    }
    if settings.align {
        let kernel = flow_kernel(&subspace(&source, SUBSPACE), &subspace(&target, SUBSPACE));
        adapter.0[0] =
            &adapter.0[0] * (DMatrix::identity(WIDTH, WIDTH) * (1.0 - ALIGNED_SHARE) + kernel * 2.0 * ALIGNED_SHARE);
    }
    Ok((adapter, Some(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_is_the_mean_projection_along_the_turn() {
        let direction = |angle: f32| DMatrix::from_column_slice(3, 2, &[angle.cos(), angle.sin(), 0.0, 0.0, 0.0, 1.0]);
        let steps = (0..1000).map(|step| direction(1.1 * (step as f32 + 0.5) / 1000.0));
        let integral = steps.fold(DMatrix::zeros(3, 3), |sum, at| sum + &at * at.transpose() / 1000.0);
        assert!((flow_kernel(&direction(0.0), &direction(1.1)) - integral).amax() < 1e-3);
    }

    #[test]
    fn transport_matches_each_point_once_whatever_their_order() {
        let points = |angles: [f32; 3]| DMatrix::from_fn(2, 3, |row, at| [angles[at].cos(), angles[at].sin()][row]);
        let a = points([0.0, 2.0, 4.0]);
        assert!(distance(&a, &points([4.0, 0.0, 2.0])).abs() < 1e-3);
        assert!((distance(&a, &points([4.3, 0.3, 2.3])) - (1.0 - 0.3f32.cos())).abs() < 1e-3);
        // Every point has a twin, but a third of the mass must move.
        assert!((distance(&a, &points([0.0, 0.0, 2.0])) - (1.0 - 4f32.cos()) / 3.0).abs() < 0.05);
    }
}
