//! Puts the same holes to every row.

use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::holes::{self, Hole, Kind};
use super::subject::{Contender, Row, Subject};
use crate::base::read::read_source;
use crate::base::{AtPath, Error, Progress, Report, Result, Settings, text};
use crate::completion::Spent;
use crate::document::Document;
use crate::engine::{Engine, Trigger};
use crate::workspace::corpus::{self, Sample};

/// The wait between arriving on a line and typing in it.
const ARRIVAL: Duration = Duration::from_millis(700);
/// The wait after the first answer in a file.
const READING: Duration = Duration::from_secs(2);
const PASTED_LINES: usize = 10;
const NAME: &str = "hole";

/// Which holes to put.
#[derive(Debug, Clone)]
pub struct Plan {
    pub folder: PathBuf,
    pub lines: usize,
    /// How many of them are in each file.
    pub lines_a_file: usize,
    pub holes_a_line: usize,
    pub kinds: Vec<Kind>,
    pub seed: u64,
    /// What makes the work heavier, with the holes unchanged.
    pub load: Load,
}

/// Ways to try the same holes at scale.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Load {
    /// Use this larger folder, which holds the projects, as the workspace
    #[arg(long, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// Lengthen each file to this many lines, with the project's other files above it
    #[arg(long, value_name = "LINES", default_value_t = 0)]
    pub pad_to: usize,
    /// Keep this many of the project's other files open in each server
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub also_open: usize,
}

/// A copy of `sample` with at least `lines` lines, and how many bytes were put before its own.
fn padded(sample: &Sample, others: &[(PathBuf, String)], lines: usize) -> (Sample, usize) {
    let (own, language, mut filler) = (&sample.document.text, sample.document.language, String::new());
    let mut missing = lines.saturating_sub(own.lines().count());
    for (_, text) in
        others.iter().filter(|(path, text)| path.extension() == sample.path.extension() && !text.is_empty()).cycle()
    {
        if missing == 0 {
            break;
        }
        missing = missing.saturating_sub(text.lines().count());
        filler.extend(text.lines().flat_map(|line| [line, "\n"]));
    }
    let document = Document::new(&format!("{filler}{own}"), language);
    (Sample { root: sample.root.clone(), path: sample.path.clone(), document }, filler.len())
}

/// What came just before a request. Only rows in other processes are put under any but the first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Moment {
    Warm,
    First,
    Jump,
    Paste,
}

/// What one row made of one hole.
#[derive(Debug, Clone)]
pub(super) struct Outcome {
    /// The number of the sample.
    pub file: usize,
    pub language: &'static str,
    pub kind: Kind,
    pub moment: Moment,
    pub answer: String,
    /// What the line would be from the cursor on, and what of that is new.
    pub offered: Option<(String, String)>,
    pub millis: f64,
    pub spent: Option<Spent>,
    /// Whether the offer has a name that is nowhere in the project, and not in the answer either.
    pub invented: bool,
    /// The summed cross entropy of the hole's identifiers and their number; then the same for all its tokens.
    pub losses: Option<[(f64, f64); 2]>,
}

/// One file's holes, and how to judge offers for them.
struct FileRun<'a> {
    number: usize,
    sample: &'a Sample,
    identifiers: Vec<Range<usize>>,
    names: &'a FxHashSet<String>,
}

impl FileRun<'_> {
    fn outcome(
        &self,
        hole: &Hole,
        moment: Moment,
        rest: Option<String>,
        time: Duration,
        spent: Option<Spent>,
    ) -> Outcome {
        let source = &self.sample.document.text;
        let offered = rest.map(|rest| rest.trim_end().to_owned()).filter(|rest| *rest != hole.closers).map(|rest| {
            let kept = text::shared_prefix(rest.bytes().rev(), hole.closers.bytes().rev());
            (rest.clone(), rest[..rest.len() - kept].to_owned())
        });
        let word = &source[text::word_start(&source.as_bytes()[..hole.cursor])..hole.cursor];
        let invented = offered.as_ref().is_some_and(|(_, new)| {
            text::names(&format!("{word}{new}")).any(|name| name != word && !self.names.contains(name))
        });
        let (language, answer, millis) =
            (self.sample.document.language.name, hole.answer(source).into(), time.as_secs_f64() * 1e3);
        Outcome {
            file: self.number,
            language,
            kind: hole.kind,
            moment,
            answer,
            offered,
            millis,
            spent,
            invented,
            losses: None,
        }
    }

    /// Puts one hole to the engine, once it has settled on the blank line.
    fn put_to_engine(&self, engine: &Engine, hole: &Hole) -> Result<Outcome> {
        let (source, arrival) = (&self.sample.document.text, hole.arrival(&self.sample.document.text));
        let set = |new: String| engine.edit(NAME, 0..engine.text(NAME).map_or(0, |old| old.len()), &new);
        set(hole.blanked(source, arrival, ""))?;
        engine.settle(NAME, arrival)?;
        let began = Instant::now();
        set(hole.blanked(source, hole.cursor, &hole.closers))?;
        let answer = engine.complete(NAME, hole.cursor, Trigger::Automatic)?;
        let rest = answer.suggestions.into_iter().next().map(|suggestion| suggestion.text);
        let outcome = self.outcome(hole, Moment::Warm, rest, began.elapsed(), Some(answer.spent));

        let tokens = engine.explain(NAME, hole.cursor, hole.answer(source))?.tokens;
        let loss = |span: &Range<usize>| -> f64 {
            let (start, end) = (span.start - hole.line.start, span.end - hole.line.start);
            let within =
                tokens.iter().filter(|token| token.end > start && token.end.saturating_sub(token.text.len()) < end);
            within.map(|token| -f64::from(token.combined.max(1e-30)).ln()).sum()
        };
        let hidden: Vec<_> =
            self.identifiers.iter().filter(|word| (hole.cursor..hole.line.end).contains(&word.start)).collect();
        let words = (hidden.iter().map(|word| loss(word)).sum(), hidden.len() as f64);
        let all = (tokens.iter().map(|token| -f64::from(token.combined.max(1e-30)).ln()).sum(), tokens.len() as f64);
        Ok(Outcome { losses: Some([words, all]), ..outcome })
    }

    /// Puts the holes to another process, as an editor would. The time runs from the edit to the reply.
    fn put_to_subject(&self, subject: &mut dyn Subject, holes: &[(Moment, &Hole)]) -> Result<Vec<Outcome>> {
        let (source, mut now, mut outcomes) = (&self.sample.document.text, String::new(), Vec::new());
        for (index, &(moment, hole)) in holes.iter().enumerate() {
            let arrival = hole.arrival(source);
            // The earlier hole is filled again first, so that the last edit is on the new line.
            let mut ready = hole.blanked(source, arrival, "");
            let mut from = arrival;
            if moment == Moment::Paste {
                from = text::lines(&source[..arrival])
                    .map(|line| line.start)
                    .collect::<Vec<_>>()
                    .into_iter()
                    .rev()
                    .take(PASTED_LINES + 1)
                    .next_back()
                    .unwrap_or(0);
                ready.replace_range(from..arrival, "");
            }
            if index == 0 {
                subject.open(&self.sample.path, &ready)?;
            } else {
                for new in [source, &*ready] {
                    let (range, inserted) = text::difference(&now, new);
                    subject.edit(range, inserted)?;
                    now = new.into();
                }
            }
            match moment {
                Moment::Warm => subject.rest(arrival, ARRIVAL)?,
                Moment::Paste => subject.rest(from, ARRIVAL)?,
                Moment::First | Moment::Jump => {}
            }
            let began = Instant::now();
            subject.edit(from..from, &format!("{}{}", &source[from..hole.cursor], hole.closers))?;
            subject.ask(hole.cursor)?;
            let reply = subject
                .reply(began + Duration::from_secs(120))?
                .ok_or_else(|| Error::Peer("no reply came within two minutes".into()))?;
            outcomes.push(self.outcome(hole, moment, reply.rest, reply.arrived - began, subject.spent()?));
            now = hole.blanked(source, hole.cursor, &hole.closers);
            // The pause also lets its background work end before another row is timed.
            if index == 0 && holes.len() > 1 {
                subject.rest(arrival, READING)?;
            }
        }
        subject.open(&std::env::temp_dir().join("closed.txt"), "").map(|()| outcomes)
    }
}

/// Engines for the rows that run in this process. Rows that can share a loaded model do.
struct Engines(Vec<Engine>);

impl Engines {
    fn with(&mut self, settings: &Settings) -> Result<&Engine> {
        let engine = match self.0.iter().position(|engine| engine.settings().loads_alike(settings)) {
            Some(index) => &self.0[index],
            None => self.0.push_mut(Engine::new(settings.clone())?),
        };
        engine.configure(settings.clone()).map(|()| engine)
    }
}

/// The outcomes of each row, in the same order of holes.
pub(super) fn run(plan: &Plan, rows: &[Row], report: Report) -> Result<Vec<Vec<Outcome>>> {
    let mut random = fastrand::Rng::with_seed(plan.seed);
    let samples =
        corpus::draw(&plan.folder, plan.lines.div_ceil(plan.lines_a_file), 2 * plan.lines_a_file, &mut random)?;
    let (mut outcomes, mut engines, mut number) = (vec![Vec::new(); rows.len()], Engines(Vec::new()), 0);
    let timed = rows.iter().any(|row| !matches!(row.contender, Contender::Engine(_)));
    for project in samples.chunk_by(|a, b| a.root == b.root) {
        let files = corpus::files(&project[0].root).into_iter();
        let mut others: Vec<(PathBuf, String)> =
            files.filter_map(|(path, _)| Some((path.clone(), read_source(&path).ok()?))).collect();
        let names: FxHashSet<String> = others
            .iter()
            .flat_map(|(_, text)| text::names(text))
            .collect::<FxHashSet<_>>()
            .into_iter()
            .map(Into::into)
            .collect();
        others.retain(|(path, _)| project.iter().all(|sample| sample.path != *path));
        let root = plan.load.workspace.as_ref().unwrap_or(&project[0].root);
        let root = &root.canonicalize().at(root)?;
        let mut subjects = rows.iter().map(|row| row.contender.start(root)).collect::<Result<Vec<_>>>()?;
        for subject in subjects.iter_mut().flatten() {
            others.iter().take(plan.load.also_open).try_for_each(|(path, text)| subject.open_aside(path, text))?;
        }
        for sample in project {
            report(Progress { task: "Filling holes", done: number as u64, total: samples.len() as u64 });
            let wanted = plan.lines_a_file.min(plan.lines - number * plan.lines_a_file);
            let mut lines = holes::choose(
                sample,
                wanted + if timed && wanted > 1 { 3 } else { 0 },
                // A server would answer a line's second hole from its first.
                if timed { 1 } else { plan.holes_a_line },
                &plan.kinds,
                &mut random,
            );
            let (sample, shift) = &padded(sample, &others, plan.load.pad_to);
            for hole in lines.iter_mut().flatten() {
                (hole.line, hole.cursor) = (hole.line.start + shift..hole.line.end + shift, hole.cursor + shift);
            }
            let file_run =
                FileRun { number, sample, identifiers: corpus::identifiers(&sample.document), names: &names };
            // The extra lines give the harder moments. After the first, holes go down the file, which suits a prompt cache.
            let moments = [Moment::First, Moment::Jump, Moment::Paste].into_iter().filter(|_| timed);
            let moments = moments.chain(std::iter::repeat(Moment::Warm));
            let mut holes: Vec<(Moment, &Hole)> =
                moments.zip(&lines).flat_map(|(moment, line)| line.iter().map(move |hole| (moment, hole))).collect();
            holes.sort_by_key(|(moment, hole)| (*moment != Moment::First, hole.line.start));

            for (subject, outcomes) in subjects.iter_mut().zip(&mut outcomes) {
                outcomes.extend(
                    subject
                        .as_mut()
                        .map(|subject| file_run.put_to_subject(&mut **subject, &holes))
                        .transpose()?
                        .into_iter()
                        .flatten(),
                );
            }
            for same_context in holes.chunk_by(|a, b| {
                a.1.line == b.1.line && (a.1.kind == Kind::HalfWritten) == (b.1.kind == Kind::HalfWritten)
            }) {
                for (row, outcomes) in rows.iter().zip(&mut outcomes) {
                    let Contender::Engine(settings) = &row.contender else { continue };
                    let (engine, first) = (engines.with(settings)?, same_context[0].1);
                    engine.set_roots([root.clone()]);
                    for &(moment, hole) in same_context {
                        // Opened afresh, so that the engine has never seen the answer and no suggestion is reused.
                        engine.open(
                            NAME,
                            Some(&sample.path),
                            "",
                            &first.blanked(&sample.document.text, first.arrival(&sample.document.text), ""),
                        )?;
                        outcomes.push(Outcome { moment, ..file_run.put_to_engine(engine, hole)? });
                    }
                    engine.close(NAME);
                }
            }
            number += 1;
        }
    }
    Ok(outcomes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Language;

    /// Puts a hole whose answer is `planted`, in a project that has the answer on disk. Gives the outcome, and what the
    /// engine makes of `zorblax_quota` there.
    fn probe(engine: &Engine, planted: &str, elsewhere: &str) -> (Outcome, String) {
        let root = tempfile::tempdir().unwrap();
        let filler: String = (0..12)
            .map(|n| format!("def step_{n}(ledger):\n    total = ledger.balance + {n}\n    return total\n\n"))
            .collect();
        let (above, line) = (format!("{filler}def last(ledger):\n"), format!("    total = ledger.{planted}"));
        let text = format!("{above}{line}\n    return total\n\n{elsewhere}");
        let path = root.path().join("main.py");
        std::fs::write(&path, &text).unwrap();
        std::fs::write(root.path().join("other.py"), &filler).unwrap();
        let sample = Sample {
            root: root.path().into(),
            path,
            document: Document::new(&text, Language::detect("python", "".as_ref())),
        };
        let end = above.len() + line.len();
        let hole =
            Hole { kind: Kind::Token, line: above.len()..end, cursor: end - planted.len(), closers: String::new() };
        let file_run = FileRun {
            number: 0,
            sample: &sample,
            identifiers: corpus::identifiers(&sample.document),
            names: &FxHashSet::default(),
        };

        // The engine has even learned the whole file, answer and all, before the line is blanked.
        engine.set_roots([sample.root.clone()]);
        engine.open(NAME, Some(&sample.path), "", &text).unwrap();
        engine.settle(NAME, 0).unwrap();
        let outcome = file_run.put_to_engine(engine, &hole).unwrap();
        let seen = serde_json::to_string(&engine.explain(NAME, hole.cursor, "zorblax_quota").unwrap()).unwrap();
        (outcome, seen.replace(&*root.path().to_string_lossy(), ""))
    }

    #[test]
    fn no_window_count_or_cache_sees_the_answer() {
        // In f32 the results do not depend on how earlier work cut the prompt into passes.
        let settings = ["precision=f32", "threads=1", "min_confidence=0", "budget_ms=60000", "prompt_tokens=160"];
        let engine = Engine::new(Settings::default().assigned(&settings.map(String::from)).unwrap()).unwrap();
        let figures = |seen: &str| {
            let seen: serde_json::Value = serde_json::from_str(seen).unwrap();
            let tokens = seen["tokens"].as_array().unwrap().iter();
            tokens
                .flat_map(|token| {
                    ["model", "adapted", "memory", "combined"].map(|part| token[part].as_f64().unwrap().max(1e-30).ln())
                })
                .collect::<Vec<_>>()
        };
        let (planted, seen) = probe(&engine, "zorblax_quota", "");
        let (other, unseen) = probe(&engine, "something_else", "");
        assert!(!seen.contains("zorblax"), "a window or a snippet has the answer");
        assert_eq!(planted.offered, other.offered);
        assert!(figures(&seen).iter().zip(figures(&unseen)).all(|(a, b)| (a - b).abs() < 0.01), "{seen}\n{unseen}");

        // The same checks do notice the name when it stands on another line.
        let (shown, seen) = probe(&engine, "zorblax_quota", "def other(ledger):\n    total = ledger.zorblax_quota\n");
        assert!(seen.contains("zorblax"));
        assert!(shown.losses.unwrap()[0].0 < planted.losses.unwrap()[0].0 - 5.0);
    }
}
