//! The model with its prompts and adapters. Only the worker thread touches it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::explain::{self, Explanation, TokenScore};
use super::job::{Job, Trigger};
use super::prompt::{Prompts, Want};
use super::sequel;
use super::tuition::{Lesson, Tuition};
use super::view::View;
use super::writer::Writer;
use crate::decode::evidence::Evidence;
use crate::decode::{Goal, Search, Spent};
use crate::error::Result;
use crate::memory::Shelf;
use crate::model::{Fitted, Model, Passage, Tokens};
use crate::outfit::Outfit;
use crate::page::Site;
use crate::progress::Report;
use crate::runtime::Interrupt;
use crate::settings::{Device, Settings};

/// The most tokens of a good prompt that an automatic request reads, before it takes a short prompt instead.
const ALLOWANCE: usize = 56;

/// How long an automatic request waits for files that are just being indexed.
const INDEX_WAIT: Duration = Duration::from_millis(16);
/// A budget in which there is time for the gradient steps too.
const GENEROUS: Duration = Duration::from_millis(400);

/// How long a scaffold or a summary spends on adaptation that the background has not got to, and then on writing.
const CATCHING_UP: Duration = Duration::from_millis(200);
const WRITING: Duration = Duration::from_millis(1400);

pub(super) struct Completer {
    model: Model,
    fitted: Fitted,
    prompts: Prompts,
    tuition: Tuition,
    settings: Arc<Settings>,
    /// The generation of the index that the adapters were last checked against.
    generation: u64,
}

fn want<'a>(view: &'a View, shelf: &'a Shelf, head: &'a crate::model::Head) -> Want<'a> {
    let snippets = if view.settings.memory.enabled { view.settings.memory.snippets } else { 0 };
    Want { document: view.home.number, site: &view.site, shelf, head, snippets }
}

fn lesson<'a>(view: &'a View, shelf: &'a Shelf) -> Lesson<'a> {
    Lesson { document: view.home.number, site: &view.site, shelf, settings: &view.settings.adapt }
}

impl Completer {
    pub fn load(settings: &Arc<Settings>, device: Device, report: Report) -> Result<Self> {
        let Outfit { mut model, fitted, .. } = Outfit::load(&Settings { device, ..Settings::clone(settings) }, report)?;
        let parts = Prompts::new(&mut model, settings.prompt_tokens)
            .and_then(|prompts| Ok((prompts, Tuition::new(&mut model, &fitted)?)));
        let (prompts, tuition) = parts.map_err(|error| error.on(model.device()))?;
        Ok(Self { model, fitted, prompts, tuition, settings: settings.clone(), generation: 0 })
    }

    pub fn device(&self) -> Device {
        self.model.device()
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
        // A step on all the weights is of no use before the last, and that is too far off to wait for.
        if job.trigger == Trigger::Explicit && self.model.head.attends() {
            while job.started.elapsed() < budget / 4 && self.learn(view, true, &job.interrupt)? {}
        }
        if budget >= GENEROUS && self.tuition.knows(view.home.number) && !self.is_adapted(view) {
            self.learn(view, false, &job.interrupt)?;
        }
        Ok(())
    }

    fn is_adapted(&mut self, view: &View) -> bool {
        let shelf = self.enter(view, false);
        !view.adapts() || self.tuition.learned(lesson(view, &shelf)).1 > 0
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
        let cache = self.prompts.cache(&prompt);
        let search = Search {
            model: &mut self.model,
            adapter: self.tuition.apply(view.adapts().then(|| lesson(view, &shelf)), cache),
            cache,
            evidence: Evidence::new(
                &view.site.page,
                view.settings.memory.enabled.then_some(&shelf),
                Tokens::new(&head.vocabulary),
            ),
            fitted: &self.fitted,
            goal: job.goal(),
            spent: Spent::default(),
        };
        let (site, deadline) = (&view.site, Instant::now() + job.longest());
        search.run(&prompt.healed, &site.typed(), deadline, &job.interrupt, &|guesses, spent| {
            job.publish(guesses, spent)
        })?;

        let goes_on = view.settings.max_lines > 1 && site.after().is_empty();
        let Some((first, chance)) = job.best_line().filter(|best| goes_on && !best.0.is_empty()) else { return Ok(()) };
        let (cache, mut passage) = (self.prompts.cache(&prompt), prompt.plan.passage(&site.page, &head.vocabulary));
        passage.text += site.before();
        let writer = Writer {
            model: &mut self.model,
            adapter: self.tuition.apply(view.adapts().then(|| lesson(view, &shelf)), cache),
            cache,
            shelf: view.settings.memory.enabled.then_some(&shelf),
            fitted: &self.fitted,
            goal: Goal { lines: 1, ..job.goal() },
            deadline,
            interrupt: &job.interrupt,
            passage,
            site: site.clone(),
        };
        let first = site.padding() + &first;
        sequel::write(writer, (&first, chance), view.settings.max_lines, |sequel| job.publish_sequel(sequel))
    }

    /// Reads `prompt`, which ends at the cursor of `site`, and lends `work` a writer there, with the view's adapter.
    pub fn write<T>(
        &mut self,
        view: &View,
        prompt: String,
        site: Site,
        work: impl FnOnce(Writer) -> Result<T>,
    ) -> Result<T> {
        let (began, interrupt) = (Instant::now(), Interrupt::default());
        view.home.catch_up(CATCHING_UP);
        while began.elapsed() < CATCHING_UP && self.model.head.attends() && self.learn(view, true, &interrupt)? {}
        let (shelf, passage) = (self.enter(view, true), Passage { lead: Vec::new(), text: prompt });
        let mut tokens = self.model.head.vocabulary.encode(&passage.text);
        let mut cache = self.model.cache(tokens.len() + 3 * Search::SLOTS)?;
        let adapter = self.tuition.apply(view.adapts().then(|| lesson(view, &shelf)), &mut cache);
        tokens.truncate(cache.capacity - 1);
        self.model.prefill(&mut cache, &tokens, &interrupt)?;
        work(Writer {
            model: &mut self.model,
            cache: &mut cache,
            adapter,
            shelf: view.settings.memory.enabled.then_some(&shelf),
            fitted: &self.fitted,
            goal: Goal { lines: 1, floor: 0.0, beam: view.settings.decode.beam, drafts: view.settings.decode.drafts },
            deadline: Instant::now() + WRITING.max(Duration::from_millis(view.settings.budget_ms)),
            interrupt: &interrupt,
            passage,
            site,
        })
    }

    /// Reads the best prompt for the view, with the weights that will answer there.
    fn read_prompt(&mut self, view: &View, interrupt: &Interrupt) -> Result<()> {
        let (shelf, head) = (self.enter(view, true), self.model.head.clone());
        let want = want(view, &shelf, &head);
        if !head.attends() {
            let prompt = self.prompts.best(want);
            self.tuition.apply(view.adapts().then(|| lesson(view, &shelf)), self.prompts.cache(&prompt));
        }
        self.prompts.prepare(&mut self.model, want, interrupt)
    }

    /// Reads the best prompt for the view, and fits its adapter to the windows at hand if it has none.
    pub fn warm_up(&mut self, view: &View, interrupt: &Interrupt) -> Result<()> {
        self.read_prompt(view, interrupt)?;
        view.site.document.tree(&|| interrupt.check().is_err());
        interrupt.check().and_then(|()| self.learn(view, false, interrupt)).map(drop)
    }

    /// Does the next piece of adaptation, and says whether there was any.
    pub fn learn(&mut self, view: &View, slow: bool, interrupt: &Interrupt) -> Result<bool> {
        let shelf = self.enter(view, true);
        let more = view.adapts()
            && self.tuition.advance(&mut self.model, &self.fitted, lesson(view, &shelf), slow, interrupt)?;
        if !self.model.head.attends() {
            // New weights have to read the prompt again.
            self.read_prompt(view, interrupt)?;
        }
        Ok(more)
    }

    /// What each part makes of each token of the line, were `text` to follow the cursor.
    pub fn explain(&mut self, view: &View, text: &str) -> Result<Explanation> {
        let (shelf, head) = (self.enter(view, true), self.model.head.clone());
        let prompt = self.prompts.best(want(view, &shelf, &head));
        let forced = explain::Forced::new(
            &head.vocabulary,
            &prompt.plan.passage(&view.site.page, &head.vocabulary),
            &view.site.typed(),
            &text[crate::text::line_at(text, 0)],
            Search::SLOTS,
        );
        let lesson = view.adapts().then(|| lesson(view, &shelf));
        let mut score = |lesson: Option<Lesson>| -> Result<Vec<TokenScore>> {
            let cache = self.prompts.cache(&prompt);
            let adapter = self.tuition.apply(lesson, cache);
            let readings = self.model.read_all(cache, forced.inputs(), forced.from(), &Interrupt::default())?;
            let memory = view.settings.memory.enabled.then_some(&*shelf);
            let mut evidence = Evidence::new(&view.site.page, memory, Tokens::new(&head.vocabulary));
            forced.score(&head, &readings, adapter, &mut evidence, &self.fitted)
        };
        let base = (!head.attends()).then(|| score(None)).transpose()?;
        let mut tokens = score(lesson)?;
        let (windows, support_tokens) = lesson.map_or((&[][..], 0), |lesson| self.tuition.learned(lesson));
        // When all its weights are adapted, what the model said is what the adapted model said.
        for (token, base) in tokens.iter_mut().zip(base.into_iter().flatten()).filter(|_| support_tokens > 0) {
            token.adapted = Some(std::mem::replace(&mut token.model, base.model));
        }
        Ok(Explanation {
            prompt_tokens: prompt.healed.tokens.len(),
            snippets: prompt.plan.snippets.iter().map(Into::into).collect(),
            support_windows: windows.iter().map(|window| (&window.excerpt).into()).collect(),
            support_tokens,
            tokens,
        })
    }
}
