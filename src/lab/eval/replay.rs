//! Plays a trace to completers at its recorded pace, as a typist who accepts whatever is right and in time.

use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::stats::Latency;
use super::subject::{Meter, Row, Subject};
use crate::base::{AtPath, Error, Progress, Report, Result, text};
use crate::document::Language;
use crate::document::trace::{Patch, Trace, Transaction};

/// How to play a trace.
#[derive(Debug, Clone)]
pub struct Playback {
    /// The transactions to play, in order. The file is opened anew for each slice.
    pub slices: Vec<Range<usize>>,
    pub longest_pause: Duration,
    /// The project that the file is in. Nothing is written there.
    pub root: Option<PathBuf>,
    /// Replies that take longer count as missed.
    pub budget: Duration,
}

/// One row's results.
#[derive(Debug, Clone, Serialize)]
pub struct Replayed {
    pub name: String,
    pub keystrokes: usize,
    /// Those that accepting made needless, less one for each acceptance.
    pub keystrokes_saved: usize,
    pub keystrokes_saved_percent: f64,
    /// One after each edit that was played.
    pub requests: usize,
    /// Requests whose suggestion came before the next key.
    pub shown_percent: f64,
    /// Those of them that matched what was typed next.
    pub shown_right_percent: f64,
    /// Of the replies that came before the next key.
    #[serde(flatten)]
    pub latency: Latency,
    /// Requests that the next key overtook.
    pub overtaken: usize,
    /// Requests that were still unanswered when the budget ended.
    pub missed_budgets: usize,
    /// The process's CPU time over the trace's keystrokes.
    pub cpu_ms_per_keystroke: Option<f64>,
    /// Its largest resident size, sampled at each edit.
    pub peak_memory_mb: Option<f64>,
    /// Whether the text, with the accepted suggestions in it, came out as the trace says.
    pub text_matches: bool,
    /// The time of each accepted suggestion, and the keystrokes that it saved.
    #[serde(skip)]
    pub(super) savings: Vec<(f64, usize)>,
}

/// The results of `replay`. The first row's stand at the top level too.
#[derive(Debug, Clone, Serialize)]
pub struct ReplayReport {
    #[serde(flatten)]
    first: Replayed,
    /// How long the slices take to play with no suggestions.
    pub seconds: f64,
    pub rows: Vec<Replayed>,
}

/// The wait after each transaction. Times in whole seconds are spread evenly over their second.
fn waits(transactions: &[Transaction], longest: Duration) -> Vec<Duration> {
    let spread = |same: &[Transaction]| {
        let (start, count) = (same[0].time.as_duration().as_secs_f64(), same.len());
        let width = f64::from(same[0].time.subsec_nanosecond() == 0);
        (0..count).map(move |index| start + width * index as f64 / count as f64)
    };
    let times: Vec<f64> = transactions.chunk_by(|a, b| a.time == b.time).flat_map(spread).collect();
    let gaps =
        times.windows(2).map(|pair| Duration::from_secs_f64((pair[1] - pair[0]).clamp(0.0, longest.as_secs_f64())));
    gaps.chain([longest]).collect()
}

/// The position and the character, if a transaction is one keystroke.
fn keystroke(transaction: &Transaction) -> Option<(usize, char)> {
    let [Patch(position, 0, inserted)] = &transaction.patches[..] else { return None };
    Some((*position, inserted.parse().ok()?))
}

/// The text after `transactions`.
fn apply(mut text: String, transactions: &[Transaction]) -> String {
    for patch in transactions.iter().flat_map(|transaction| &transaction.patches) {
        text.replace_range(patch.range(&text).expect("reading the trace checked it"), &patch.2);
    }
    text
}

#[derive(Default)]
struct Tally {
    requests: usize,
    shown: usize,
    right: usize,
    overtaken: usize,
    missed: usize,
    millis: Vec<f64>,
    savings: Vec<(f64, usize)>,
}

impl Tally {
    /// Plays one slice from `text`, and gives the text that it leaves.
    fn play(
        &mut self,
        subject: &mut dyn Subject,
        mut text: String,
        slice: &[(&Transaction, Duration)],
        budget: Duration,
        mut played: impl FnMut(usize),
    ) -> Result<String> {
        let (mut index, mut accepted) = (0, None::<Patch>);
        while let Some(&(transaction, wait)) = slice.get(index) {
            let (began, mut cursor) = (Instant::now(), None);
            for patch in accepted.take().map_or_else(|| transaction.patches.clone(), |patch| vec![patch]) {
                let range = patch.range(&text).expect("reading the trace checked it");
                subject.edit(range.clone(), &patch.2)?;
                cursor = Some((range.start + patch.2.len(), patch.0 + patch.2.chars().count()));
                text.replace_range(range, &patch.2);
            }
            index += 1;
            if let Some((offset, position)) = cursor {
                subject.ask(offset)?;
                self.requests += 1;
                let reply = subject.reply(began + wait)?.filter(|reply| reply.arrived <= began + wait);
                let taken = reply.as_ref().map_or(wait, |reply| reply.arrived - began);
                self.missed += usize::from(taken > budget);
                self.overtaken += usize::from(reply.is_none());
                self.millis.extend(reply.as_ref().map(|_| taken.as_secs_f64() * 1e3));
                let after = text[offset..text::line_at(&text, offset).end].trim_end();
                let rest = reply.and_then(|reply| reply.rest).unwrap_or_default();
                // What a suggestion repeats of the text after the cursor need not be typed.
                let offered = rest.trim_end().strip_suffix(after).unwrap_or(rest.trim_end());
                let mut next = slice[index..].iter().map(|(transaction, _)| keystroke(transaction));
                let (length, matches) = (
                    offered.chars().count(),
                    (position..).zip(offered.chars()).all(|key| next.next() == Some(Some(key))),
                );
                self.shown += usize::from(length > 0);
                self.right += usize::from(length > 0 && matches);
                if length > 1 && matches {
                    self.savings.push((taken.as_secs_f64() * 1e3, length - 1));
                    (index, accepted) = (index + length - 1, Some(Patch(position, 0, offered.into())));
                }
            }
            played(index);
            std::thread::sleep((began + wait).saturating_duration_since(Instant::now()));
        }
        Ok(text)
    }
}

/// Plays a trace that [`Trace::read`] gave to each row in turn. Every row must run in a process of its own.
pub fn replay(trace: &Trace, playback: &Playback, rows: &[Row], report: Report) -> Result<ReplayReport> {
    let (count, waits) = (trace.txns.len(), waits(&trace.txns, playback.longest_pause));
    if let Some(slice) = playback.slices.iter().find(|slice| slice.start > 0 && slice.start >= count) {
        return Err(Error::Input(format!(
            "the trace has only {count} transactions, so {} cannot be skipped",
            slice.start
        )));
    }
    let slices: Vec<Range<usize>> = playback.slices.iter().map(|slice| slice.start..slice.end.min(count)).collect();
    let scratch = tempfile::tempdir().at(&std::env::temp_dir())?;
    let root = playback.root.as_deref().unwrap_or(scratch.path());
    let root = root.canonicalize().at(root)?;
    let file = root.join(
        trace.file.clone().unwrap_or_else(|| format!("trace.{}", Language::guess_extension(&trace.end_content)).into()),
    );
    let keystrokes = slices.iter().flat_map(|slice| &trace.txns[slice.clone()]).filter_map(keystroke).count();

    let mut results = Vec::new();
    for row in rows {
        let mut subject =
            row.contender.start(&root)?.ok_or_else(|| Error::Input("a trace is played only to a server".into()))?;
        let (mut tally, mut meter, mut text_matches, mut cpu_ms) =
            (Tally::default(), subject.process().and_then(Meter::new), true, 0);
        for slice in &slices {
            let start = apply(trace.start_content.clone(), &trace.txns[..slice.start]);
            subject.open(&file, &start)?;
            let first = trace.txns[slice.clone()].iter().flat_map(|transaction| &transaction.patches).next();
            subject.rest(
                first.and_then(|patch| patch.range(&start)).map_or(0, |range| range.start),
                playback.longest_pause,
            )?;
            let timed: Vec<(&Transaction, Duration)> =
                trace.txns[slice.clone()].iter().zip(waits[slice.clone()].iter().copied()).collect();
            let (task, before) = (format!("Playing to {}", row.name), meter.as_mut().and_then(Meter::sample));
            let end = tally.play(&mut *subject, start, &timed, playback.budget, |done| {
                meter.as_mut().and_then(Meter::sample);
                report(Progress { task: &task, done: done as u64, total: timed.len() as u64 });
            })?;
            cpu_ms += meter.as_mut().and_then(Meter::sample).zip(before).map_or(0, |(after, before)| after - before);
            text_matches &= subject.text_is(&end)? && apply(end, &trace.txns[slice.end..]) == trace.end_content;
        }
        let percent = |part: usize, whole: usize| 100.0 * part as f64 / whole.max(1) as f64;
        let keystrokes_saved = tally.savings.iter().map(|saving| saving.1).sum();
        results.push(Replayed {
            name: row.name.clone(),
            keystrokes,
            keystrokes_saved,
            keystrokes_saved_percent: percent(keystrokes_saved, keystrokes),
            requests: tally.requests,
            shown_percent: percent(tally.shown, tally.requests),
            shown_right_percent: percent(tally.right, tally.shown),
            latency: Latency::of(&tally.millis),
            overtaken: tally.overtaken,
            missed_budgets: tally.missed,
            cpu_ms_per_keystroke: meter.as_ref().map(|_| cpu_ms as f64 / keystrokes.max(1) as f64),
            peak_memory_mb: meter.map(|meter| meter.peak_mb),
            text_matches,
            savings: tally.savings,
        });
    }
    let seconds = slices.iter().flat_map(|slice| &waits[slice.clone()]).sum::<Duration>().as_secs_f64();
    let first = results.first().cloned().ok_or_else(|| Error::Input("there is nothing to play the trace to".into()))?;
    Ok(ReplayReport { first, seconds, rows: results })
}
