//! Meta-learns the weights that an adapter starts from, whatever the adapter.

use nalgebra::DMatrix;

use crate::base::Result;
use crate::runtime::optimiser::{Adam, Recipe};
use crate::runtime::{Buffer, Interrupt, Runtime};

/// How a start is meta-learned.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Method {
    /// Move the start part of the way to the weights that adaptation ends at.
    Reptile,
    /// First-order MAML: take a step of Adam on the start, with the adapted weights' gradient on held-out data.
    Maml,
}

/// Anything that adapts a list of matrices to a task.
pub(crate) trait Adaptable<Task> {
    /// Adapts from `start` on the task's support, and gives the weights that it ends at.
    fn adapt(&mut self, start: &[DMatrix<f32>], task: &Task) -> Result<Vec<DMatrix<f32>>>;

    /// The gradient on the task's held-out data, at the weights that [`Self::adapt`] has just ended at.
    fn held_out_gradient(&mut self, task: &Task) -> Result<Vec<DMatrix<f32>>>;
}

/// Improves `start` on each of `tasks` in turn. The outer `rate` falls to zero on the way.
pub(crate) fn learn_start<Task>(
    runtime: &Runtime,
    adapter: &mut impl Adaptable<Task>,
    mut start: Vec<DMatrix<f32>>,
    tasks: impl ExactSizeIterator<Item = Task>,
    method: Method,
    rate: f32,
) -> Result<Vec<DMatrix<f32>>> {
    // The gradient of this loss is whatever it is given.
    let mut outer = Adam::new(runtime, &start, Recipe::default(), |g, weights| {
        let terms = weights.iter().zip(0..).map(|(&w, index)| g.total(g.mul(w, g.input::<f32>(&format!("g{index}")))));
        terms.reduce(|sum, term| g.add(sum, term)).expect("an adapter has weights")
    })?;
    let count = tasks.len();
    for (done, task) in tasks.enumerate() {
        let (adapted, rate) = (adapter.adapt(&start, &task)?, rate * (1.0 - done as f32 / count as f32));
        match method {
            Method::Reptile => start.iter_mut().zip(adapted).for_each(|(old, new)| *old += (new - &*old) * rate),
            Method::Maml => {
                for (gradient, index) in adapter.held_out_gradient(&task)?.iter().zip(0..) {
                    outer.batch.bind(&format!("g{index}"), &Buffer::of(gradient)?)?;
                }
                outer.step(rate, &Interrupt::default())?;
                start = outer.weights()?;
            }
        }
    }
    Ok(start)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Goes half-way to a task's support point. Its loss is half the squared distance to the held-out point.
    struct Halver(DMatrix<f32>);

    impl Adaptable<[f32; 2]> for Halver {
        fn adapt(&mut self, start: &[DMatrix<f32>], task: &[f32; 2]) -> Result<Vec<DMatrix<f32>>> {
            self.0 = start[0].add_scalar(task[0]) / 2.0;
            Ok(vec![self.0.clone()])
        }

        fn held_out_gradient(&mut self, task: &[f32; 2]) -> Result<Vec<DMatrix<f32>>> {
            Ok(vec![self.0.add_scalar(-task[1])])
        }
    }

    #[test]
    fn reptile_ends_amid_the_supports_and_maml_where_adapting_reaches_the_held_out_data() {
        for (method, expected) in [(Method::Reptile, 2.0), (Method::Maml, 4.0)] {
            let tasks = (0..400).map(|task| [[1.0, 2.0], [3.0, 4.0]][task % 2]);
            let (start, mut adapter) = (vec![DMatrix::zeros(1, 1)], Halver(DMatrix::zeros(1, 1)));
            let found = learn_start(&Runtime::for_tests(), &mut adapter, start, tasks, method, 0.1).unwrap()[0][0];
            assert!((found - expected).abs() < 0.05, "{method:?}: {found}");
        }
    }
}
