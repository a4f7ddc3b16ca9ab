//! Puts one file's holes to every row.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::beam::{self, Question, Verdict};
use super::oracle::Oracle;
use super::{Class, TokenRow, lexer};
use crate::adapt::{self, Adapted, Trainer};
use crate::base::settings::Adapt;
use crate::base::{Report, Result, Settings, limits, text};
use crate::completion::DocumentHandle;
use crate::completion::evidence::Evidence;
use crate::completion::prompt::PromptPlan;
use crate::document::Document;
use crate::memory::{FileContext, ProjectView};
use crate::model::{FittedWeights, Healed, KvCache, Model, Tokens};
use crate::runtime::Interrupt;
use crate::workspace::corpus;

/// A whole token, hidden with the rest of its line.
#[derive(Debug, Clone)]
pub(super) struct Hole {
    token: Range<usize>,
    /// Where the token that touches it starts; its own start if none does.
    previous: usize,
    pub class: Class,
}

/// Up to `count` of a document's tokens, or of those of one class, each as likely as any other, in the order of the text.
pub(super) fn choose(document: &Document, count: usize, only: Option<Class>, random: &mut fastrand::Rng) -> Vec<Hole> {
    let (source, quotes) = (&*document.text, &document.language.quotes);
    let (tokens, identifiers) = (lexer::tokens(source.as_bytes(), quotes), corpus::identifiers(document));
    let mut chosen: Vec<usize> = (0..tokens.len()).collect();
    random.shuffle(&mut chosen);

    let hole = |index: usize| {
        let (token, word) = (tokens[index].clone(), &source[tokens[index].clone()]);
        let class = if identifiers.binary_search_by_key(&token.start, |name| name.start).is_ok() {
            Class::Identifier
        } else if word.starts_with(|first: char| first.is_ascii_digit() || quotes.contains(first))
            || ["true", "false", "null", "none", "nil"].contains(&&*word.to_lowercase())
        {
            Class::Literal
        } else {
            Class::Other
        };
        let touching = tokens[..index].last().filter(|previous| previous.end == token.start);
        Hole { previous: touching.unwrap_or(&token).start, token, class }
    };
    let fits = |hole: &Hole| {
        only.is_none_or(|class| hole.class == class)
            && text::line_at(source, hole.token.start).len() <= limits::LEARNED_LINE_BYTES
    };
    let mut holes: Vec<Hole> = chosen.into_iter().map(hole).filter(fits).take(count).collect();
    holes.sort_by_key(|hole| hole.token.start);
    holes
}

/// What one row made of one file.
#[derive(Default)]
pub(super) struct Outcome {
    pub adapting: Duration,
    pub verdicts: Vec<Verdict>,
}

/// One thread's model, and what goes with it.
pub(super) struct Bench<'a> {
    model: Model,
    trainer: Trainer,
    cache: KvCache,
    settings: &'a Settings,
    fitted: &'a FittedWeights,
}

impl<'a> Bench<'a> {
    pub fn new(settings: &'a Settings, fitted: &'a FittedWeights, report: Report) -> Result<Self> {
        let mut model = Model::load(&Settings { threads: 1, ..settings.clone() }, report)?;
        let cache = model.cache(settings.prompt_tokens + 2 * limits::LEARNED_LINE_BYTES + beam::SLOTS)?;
        Ok(Self { trainer: Trainer::new(&mut model, fitted)?, model, cache, settings, fitted })
    }

    /// The row's adaptation for all the holes, from a file context that has none of their lines.
    fn adapt(&mut self, row: TokenRow, context: &FileContext, handle: &DocumentHandle) -> Result<Option<Adapted>> {
        let own = self.settings.adapt.clone();
        let (settings, project) = match row {
            TokenRow::Full if own.steps > 0 => (own, handle.project_view(context, true)),
            TokenRow::Tssa(steps, selection) => {
                (Adapt { steps, selection: selection.unwrap_or(own.selection), ..own }, Arc::default())
            }
            _ => return Ok(None),
        };
        let windows = adapt::support(
            context,
            context.document.tree(&|| false),
            &project,
            &settings,
            &self.model.head,
            self.fitted,
        );
        self.trainer.adapt(&mut self.model, &windows, settings.steps)
    }

    /// Puts a hole of `source` to a model that has seen only `context`, and the project if there is a `project`.
    fn put(
        &mut self,
        (source, hole): (&str, &Hole),
        context: &FileContext,
        project: Option<&ProjectView>,
        adapted: Option<&mut Adapted>,
    ) -> Result<Verdict> {
        let (head, typed) = (self.model.head.clone(), &source[context.line.start..hole.token.start]);
        let snippets = project.map_or(0, |_| self.settings.memory.snippets);
        let plan = PromptPlan::new(
            context,
            project.unwrap_or(&ProjectView::default()),
            &head,
            self.settings.prompt_tokens,
            snippets,
        );
        let passage = plan.passage(context, &head.vocabulary);
        // A word before the hole is known to have ended, so there is nothing to heal.
        let prompt = match typed.ends_with(|last: char| last.is_alphanumeric() || !last.is_ascii()) {
            true => {
                let tokens = [passage.lead, head.vocabulary.encode(&(passage.text + typed))].concat();
                Healed { tokens, pending: Vec::new() }
            }
            false => passage.heal(&head.vocabulary, typed),
        };
        let adapter = self.trainer.apply(adapted, &mut self.cache);
        self.model.prefill(&mut self.cache, &prompt.tokens[..prompt.tokens.len() - 1], &Interrupt::default())?;
        let mut oracle = Oracle {
            model: &mut self.model,
            cache: &mut self.cache,
            adapter,
            evidence: Evidence::new(context, project, Tokens::new(&head.vocabulary)),
            fitted: self.fitted,
            prompt: &prompt,
            typed: typed.as_bytes(),
        };
        let previous = &source.as_bytes()[hole.previous..hole.token.start];
        let question =
            Question { vocabulary: &head.vocabulary, prompt: &prompt, previous, quotes: &context.language().quotes };
        question.judge(&mut oracle, source[hole.token.clone()].as_bytes())
    }

    /// The outcome of each of `rows`.
    pub fn run(
        &mut self,
        document: &Document,
        holes: &[Hole],
        handle: &DocumentHandle,
        rows: &[TokenRow],
    ) -> Result<Vec<Outcome>> {
        let (source, edited) = (&*document.text, |text: String| Arc::new(Document::new(&text, document.language)));
        let whole = |line: &Range<usize>| holes.iter().all(|hole| !line.contains(&hole.token.start));
        let blanked = FileContext::whole(&edited(
            text::lines(source).filter(whole).flat_map(|line| [&source[line], "\n"]).collect(),
        ));
        let (mut outcomes, mut adapted) = (Vec::new(), Vec::new());
        for &row in rows {
            let began = Instant::now();
            adapted.push(self.adapt(row, &blanked, handle)?);
            outcomes.push(Outcome { adapting: began.elapsed(), ..Outcome::default() });
        }
        let mut since = None;
        for hole in holes {
            let below = &source[text::line_at(source, hole.token.start).end..];
            let context =
                FileContext::at(&edited([&source[..hole.token.start], below].concat()), hole.token.start, true, None);
            for ((&row, outcome), adapted) in rows.iter().zip(&mut outcomes).zip(&mut adapted) {
                if row == TokenRow::Dynamic {
                    let began = Instant::now();
                    *adapted = self.trainer.follow(&mut self.model, &context, since.replace(context.line.start))?;
                    outcome.adapting += began.elapsed();
                }
                let project = (row == TokenRow::Full && self.settings.memory.enabled)
                    .then(|| handle.project_view(&context, true));
                outcome.verdicts.push(self.put((source, hole), &context, project.as_deref(), adapted.as_mut())?);
            }
        }
        Ok(outcomes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::completion::evidence::feature_names;
    use crate::document::Language;
    use crate::memory::Indexer;
    use crate::workspace::Root;

    #[test]
    fn no_row_sees_a_holes_line_and_only_dynamic_evaluation_is_blind_below_it() {
        let settings = Settings::default().assigned(&["model=gru".into(), "adapt.steps=8".into()]).unwrap();
        let fitted = FittedWeights::load(&settings, feature_names()).unwrap();
        let mut bench = Bench::new(&settings, &fitted, &|_| ()).unwrap();
        let mut nats = |rest: &str, below: &str| {
            let above = "class Books {\n  long sum(Ledger ledger) {\n    long total = ledger.";
            let text = format!("{above}zorblax({rest});\n    return total;\n  }}\n{below}}}\n");
            let (folder, document) =
                (tempfile::tempdir().unwrap(), Document::new(&text, Language::detect("java", "".as_ref())));
            let root = folder.path().canonicalize().unwrap();
            std::fs::write(root.join("Books.java"), &text).unwrap();
            let indexer = Arc::new(Indexer::start(Root::new(&root, Vec::new()), None, || ()));
            indexer.wait();
            let hole =
                Hole { token: above.len()..above.len() + 7, previous: above.len() - 1, class: Class::Identifier };
            let rows = [TokenRow::Base, TokenRow::Dynamic, TokenRow::Tssa(8, None), TokenRow::Full];
            let outcomes = bench.run(
                &document,
                &[hole],
                &DocumentHandle::new(0, Some(root.join("Books.java")), Some(indexer)),
                &rows,
            );
            outcomes.unwrap().iter().map(|outcome| outcome.verdicts[0].nats).collect::<Vec<_>>()
        };
        let alone = nats("", "");
        assert_eq!(nats("ledger.zorblax(), ledger.zorblax()", ""), alone);
        let shown = nats("", "  long other(Ledger ledger) {\n    return ledger.zorblax();\n  }\n");
        assert_eq!(shown[..2], alone[..2]);
        assert!(shown[2] < alone[2] - 3.0 && shown[3] < alone[3] - 3.0, "{shown:?} against {alone:?}");
    }
}
