//! The model with its prompts and adapters. Only the worker thread touches it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::explain::{self, Explanation, TokenScore};
use super::job::{Job, Trigger};
use super::prompt::{Prompts, Want};
use super::tuition::{Lesson, Tuition};
use super::view::View;
use crate::decode::evidence::Evidence;
use crate::decode::{Search, Spent};
use crate::error::Result;
use crate::memory::Shelf;
use crate::model::{Fitted, Tokens, Transformer};
use crate::progress::Report;
use crate::runtime::Interrupt;
use crate::settings::Settings;

/// The most tokens of a good prompt that an automatic request reads, before it takes a short prompt instead.
const ALLOWANCE: usize = 56;

/// How long an automatic request waits for files that are just being indexed.
const INDEX_WAIT: Duration = Duration::from_millis(16);
/// A budget in which there is time for the gradient steps too.
const GENEROUS: Duration = Duration::from_millis(400);

pub(super) struct Completer {
    model: Transformer,
    prompts: Prompts,
    tuition: Tuition,
    settings: Arc<Settings>,
    /// The generation of the index that the adapters were last checked against.
    generation: u64,
}

fn want<'a>(view: &'a View, shelf: &'a Shelf, head: &'a crate::model::Head) -> Want<'a> {
    let snippets = if view.settings.memory.enabled { view.settings.memory.snippets } else { 0 };
    Want { document: view.home.number, site: &view.site, shelf, vocabulary: &head.vocabulary, snippets }
}

fn lesson<'a>(view: &'a View, shelf: &'a Shelf) -> Lesson<'a> {
    Lesson { document: view.home.number, site: &view.site, shelf, settings: &view.settings.adapt }
}

impl Completer {
    pub fn load(settings: &Arc<Settings>, fitted: &Fitted, report: Report) -> Result<Self> {
        let mut model = Transformer::load(settings, report)?;
        let (prompts, tuition) = (Prompts::new(&mut model, settings.prompt_tokens)?, Tuition::new(&mut model, fitted)?);
        Ok(Self { model, prompts, tuition, settings: settings.clone(), generation: 0 })
    }

    /// Drops every plan and adapter.
    pub fn forget(&mut self) {
        self.prompts.reset();
        self.tuition.reset();
    }

    /// The view's shelf. Whatever was made under other settings, or from other files, is put in doubt first.
    fn enter(&mut self, view: &View, exact: bool) -> Arc<Shelf> {
        let old = std::mem::replace(&mut self.settings, view.settings.clone());
        if old.memory != view.settings.memory {
            self.prompts.reset();
        }
        if old.memory.enabled != view.settings.memory.enabled || old.adapt != view.settings.adapt {
            self.tuition.reset();
        }
        if std::mem::replace(&mut self.generation, view.home.generation()) != self.generation {
            self.tuition.doubt();
            self.prompts.doubt();
        }
        view.home.shelf(&view.site.page, exact)
    }

    /// Whether a prompt is ready for the view.
    pub fn is_warm(&mut self, view: &View) -> bool {
        let (shelf, head) = (self.enter(view, false), self.model.head.clone());
        self.prompts.ready(want(view, &shelf, &head), ALLOWANCE).is_some()
    }

    /// Spends some of a generous budget on adaptation that the background has not got to.
    fn catch_up(&mut self, job: &Job) -> Result<()> {
        let (view, budget) = (&job.view, job.trigger.budget(&job.view));
        if job.trigger == Trigger::Explicit {
            while job.started.elapsed() < budget / 4 && self.learn(view, true, &job.interrupt)? {}
        }
        if budget >= GENEROUS && self.tuition.knows(view.home.number) && !self.is_adapted(view) {
            self.learn(view, false, &job.interrupt)?;
        }
        Ok(())
    }

    fn is_adapted(&mut self, view: &View) -> bool {
        let shelf = self.enter(view, false);
        !view.adapts() || self.tuition.adapter(lesson(view, &shelf)).is_some()
    }

    pub fn search(&mut self, job: &Job) -> Result<()> {
        let (view, head) = (&job.view, self.model.head.clone());
        let budget = job.trigger.budget(view);
        view.home.catch_up(if job.trigger == Trigger::Explicit {
            budget / 3
        } else {
            (budget / 30).max(INDEX_WAIT.min(budget / 6))
        });
        self.catch_up(job)?;
        let shelf = self.enter(view, false);
        let want = want(view, &shelf, &head);
        let prompt = match job.trigger {
            Trigger::Explicit => self
                .prompts
                .ready(want, 4 * ALLOWANCE)
                .filter(|prompt| !prompt.plan.is_short())
                .unwrap_or_else(|| self.prompts.sized(want, 4 * ALLOWANCE)),
            Trigger::Automatic | Trigger::Menu => self
                .prompts
                .ready(want, ALLOWANCE)
                .unwrap_or_else(|| self.prompts.sized(want, super::prompt::SHORT_TOKENS)),
        };
        let search = Search {
            model: &mut self.model,
            cache: self.prompts.cache(&prompt),
            adapter: view.adapts().then(|| self.tuition.adapter(lesson(view, &shelf))).flatten(),
            evidence: Evidence::new(
                &view.site.page,
                view.settings.memory.enabled.then_some(&shelf),
                Tokens::new(&head.vocabulary),
            ),
            fitted: &view.fitted,
            goal: job.goal(),
            spent: Spent::default(),
        };
        search.run(
            &prompt.healed,
            &view.site.typed(),
            Instant::now() + job.longest(),
            &job.interrupt,
            &|guesses, spent| job.publish(guesses, spent),
        )
    }

    /// Reads the best prompt for the view, and fits its adapter to the windows at hand if it has none.
    pub fn warm_up(&mut self, view: &View, interrupt: &Interrupt) -> Result<()> {
        let (shelf, head) = (self.enter(view, true), self.model.head.clone());
        self.prompts.prepare(&mut self.model, want(view, &shelf, &head), interrupt)?;
        view.site.document.tree(&|| interrupt.check().is_err());
        interrupt.check().and_then(|()| self.learn(view, false, interrupt)).map(drop)
    }

    /// Does the next piece of adaptation, and says whether there was any.
    pub fn learn(&mut self, view: &View, encode: bool, interrupt: &Interrupt) -> Result<bool> {
        let shelf = self.enter(view, true);
        Ok(view.adapts()
            && self.tuition.advance(&mut self.model, &view.fitted, lesson(view, &shelf), encode, interrupt)?)
    }

    /// What each part makes of each token of the line, were `text` to follow the cursor.
    pub fn explain(&mut self, view: &View, text: &str) -> Result<Explanation> {
        let (shelf, head) = (self.enter(view, true), self.model.head.clone());
        let prompt = self.prompts.best(want(view, &shelf, &head));
        let forced = explain::Forced::new(
            &head.vocabulary,
            &prompt.plan.text(&view.site.page),
            &view.site.typed(),
            text,
            Search::SLOTS,
        );
        let readings =
            self.model.read_all(self.prompts.cache(&prompt), forced.inputs(), forced.from(), &Interrupt::default())?;
        let adapter = view.adapts().then(|| self.tuition.adapter(lesson(view, &shelf))).flatten();
        let support_tokens = adapter.as_ref().map_or(0, |(adapter, _)| adapter.positions());
        let mut evidence = Evidence::new(
            &view.site.page,
            view.settings.memory.enabled.then_some(&shelf),
            Tokens::new(&head.vocabulary),
        );
        let tokens: Vec<TokenScore> = forced.score(&head, &readings, adapter, &mut evidence, &view.fitted)?;
        let windows = if view.adapts() { self.tuition.learned(lesson(view, &shelf)) } else { &[] };
        Ok(Explanation {
            prompt_tokens: prompt.healed.tokens.len(),
            snippets: prompt.plan.snippets.iter().map(Into::into).collect(),
            support_windows: windows.iter().map(|window| (&window.excerpt).into()).collect(),
            support_tokens,
            tokens,
        })
    }
}
