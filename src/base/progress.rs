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
) -> impl ExactSizeIterator<Item = I::Item> + 'a {
    let total = items.len() as u64;
    items.enumerate().map(move |(done, item)| {
        report(Progress { task, done: done as u64, total });
        item
    })
}
