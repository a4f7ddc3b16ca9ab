//! How long jobs tell a front end how far they are.

/// One report from a long job.
#[derive(Debug, Clone, Copy)]
pub struct Progress<'a> {
    /// What is being done, for example "Downloading model.safetensors".
    pub task: &'a str,
    /// Units done.
    pub done: u64,
    /// Units in all.
    pub total: u64,
}

/// Receives [`Progress`] reports.
pub type Report<'a> = &'a (dyn Fn(Progress<'_>) + Sync);

/// Yields `items`, reporting each as a unit of `task`.
pub(crate) fn tracked<'a, I: ExactSizeIterator + 'a>(
    task: &'a str,
    items: I,
    report: Report<'a>,
) -> impl Iterator<Item = I::Item> + 'a {
    let total = items.len() as u64;
    items.zip(0..).map(move |(item, done)| {
        report(Progress { task, done, total });
        item
    })
}
