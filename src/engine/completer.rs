//! The model with its prompts and adapters. Only the worker thread touches it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::job::{Job, Trigger};
use crate::adapt::{AdaptRequest, AdapterCache};
use crate::base::{Device, Report, Result, Settings};
use crate::completion::evidence::Evidence;
use crate::completion::explain::{self, Explanation, TokenScore};
use crate::completion::prompt::{PromptRequest, Prompts, SHORT_TOKENS};
use crate::completion::{Goal, LoadedModel, Search, Snapshot, Spent, Writer, continuation};
use crate::memory::{CursorContext, ProjectView};
use crate::model::{FittedWeights, Head, Model, PromptText, Tokens};
use crate::runtime::Interrupt;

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
    fitted: FittedWeights,
    prompts: Prompts,
    adapters: AdapterCache,
    settings: Arc<Settings>,
    /// The generation of the index that the adapters were last checked against.
    generation: u64,
}

fn prompt_request<'a>(snapshot: &'a Snapshot, project: &'a ProjectView, head: &'a Head) -> PromptRequest<'a> {
    let snippets = if snapshot.settings.memory.enabled { snapshot.settings.memory.snippets } else { 0 };
    PromptRequest { document: snapshot.handle.number, cursor: &snapshot.cursor, project, head, snippets }
}

/// `None` if the document is not adapted to.
fn adapt_request<'a>(snapshot: &'a Snapshot, project: &'a ProjectView) -> Option<AdaptRequest<'a>> {
    let Snapshot { handle, cursor, settings, .. } = snapshot;
    snapshot.adapts().then(|| AdaptRequest { document: handle.number, cursor, project, settings: &settings.adapt })
}

impl Completer {
    pub fn load(settings: &Arc<Settings>, device: Device, report: Report) -> Result<Self> {
        let LoadedModel { mut model, fitted, .. } =
            LoadedModel::load(&Settings { device, ..Settings::clone(settings) }, report)?;
        let parts = Prompts::new(&mut model, settings.prompt_tokens)
            .and_then(|prompts| Ok((prompts, AdapterCache::new(&mut model, &fitted)?)));
        let (prompts, adapters) = parts.map_err(|error| error.on(model.device()))?;
        Ok(Self { model, fitted, prompts, adapters, settings: settings.clone(), generation: 0 })
    }

    pub fn device(&self) -> Device {
        self.model.device()
    }

    /// Drops every plan and adapter.
    pub fn forget(&mut self) {
        self.prompts.reset();
        self.adapters.reset();
    }

    /// The snapshot's other files. Whatever was made under other settings, or from other files, is invalidated first.
    fn enter(&mut self, snapshot: &Snapshot, exact: bool) -> Arc<ProjectView> {
        let old = std::mem::replace(&mut self.settings, snapshot.settings.clone());
        if old.memory != snapshot.settings.memory {
            self.prompts.reset();
        }
        if old.memory.enabled != snapshot.settings.memory.enabled || old.adapt != snapshot.settings.adapt {
            self.adapters.reset();
        }
        if std::mem::replace(&mut self.generation, snapshot.handle.generation()) != self.generation {
            self.adapters.invalidate();
            self.prompts.invalidate();
        }
        snapshot.handle.project_view(&snapshot.cursor.context, exact)
    }

    /// Whether a prompt is ready for the snapshot.
    pub fn is_warm(&mut self, snapshot: &Snapshot) -> bool {
        let (project, head) = (self.enter(snapshot, false), self.model.head.clone());
        self.prompts.ready(prompt_request(snapshot, &project, &head), ALLOWANCE).is_some()
    }

    /// Spends some of a generous budget on adaptation that the background has not got to.
    fn catch_up(&mut self, job: &Job) -> Result<()> {
        let (snapshot, budget) = (&job.snapshot, job.trigger.budget(&job.snapshot));
        // A step on all the weights is of no use before the last, and that is too far off to wait for.
        if job.trigger == Trigger::Explicit && !self.adapters.adapts_all_weights() {
            while job.age() < budget / 4 && self.learn(snapshot, true, &job.interrupt)? {}
        }
        if budget >= GENEROUS && self.adapters.knows(snapshot.handle.number) && !self.is_adapted(snapshot) {
            self.learn(snapshot, false, &job.interrupt)?;
        }
        Ok(())
    }

    fn is_adapted(&mut self, snapshot: &Snapshot) -> bool {
        let project = self.enter(snapshot, false);
        adapt_request(snapshot, &project).is_none_or(|request| self.adapters.learned(request).1 > 0)
    }

    pub fn search(&mut self, job: &Job) -> Result<()> {
        let (snapshot, head) = (&job.snapshot, self.model.head.clone());
        let budget = job.trigger.budget(snapshot);
        snapshot.handle.catch_up(if job.trigger == Trigger::Explicit {
            budget / 3
        } else {
            (budget / 30).max(INDEX_WAIT.min(budget / 6))
        });
        self.catch_up(job)?;
        let project = self.enter(snapshot, false);
        let prompt_request = prompt_request(snapshot, &project, &head);
        let prompt = match job.trigger {
            Trigger::Explicit => self
                .prompts
                .ready(prompt_request, 4 * ALLOWANCE)
                .filter(|prompt| !prompt.plan.is_short())
                .unwrap_or_else(|| self.prompts.sized(prompt_request, 4 * ALLOWANCE)),
            Trigger::Automatic | Trigger::Menu => self
                .prompts
                .ready(prompt_request, ALLOWANCE)
                .unwrap_or_else(|| self.prompts.sized(prompt_request, SHORT_TOKENS)),
        };
        let cache = self.prompts.cache(&prompt);
        let search = Search {
            model: &mut self.model,
            adapter: self.adapters.apply(adapt_request(snapshot, &project), cache),
            cache,
            evidence: Evidence::new(
                &snapshot.cursor.context,
                snapshot.settings.memory.enabled.then_some(&project),
                Tokens::new(&head.vocabulary),
            ),
            fitted: &self.fitted,
            goal: job.goal(),
            spent: Spent::default(),
        };
        let (cursor, deadline) = (&snapshot.cursor, Instant::now() + job.longest());
        search.run(&prompt.healed, &cursor.typed(), deadline, &job.interrupt, &|hypotheses, spent| {
            job.publish(hypotheses, spent)
        })?;

        let goes_on = snapshot.settings.max_lines > 1 && cursor.after().is_empty();
        let Some((first, probability)) = job.best_line().filter(|best| goes_on && !best.0.is_empty()) else {
            return Ok(());
        };
        let (cache, mut passage) =
            (self.prompts.cache(&prompt), prompt.plan.passage(&cursor.context, &head.vocabulary));
        passage.text += cursor.before();
        let writer = Writer {
            model: &mut self.model,
            adapter: self.adapters.apply(adapt_request(snapshot, &project), cache),
            cache,
            project: snapshot.settings.memory.enabled.then_some(&project),
            fitted: &self.fitted,
            goal: Goal { lines: 1, ..job.goal() },
            deadline,
            interrupt: &job.interrupt,
            passage,
            cursor: cursor.clone(),
        };
        let first = cursor.padding() + &first;
        continuation::write(writer, (&first, probability), snapshot.settings.max_lines, |continuation| {
            job.publish_continuation(continuation)
        })
    }

    /// Reads `prompt`, which ends at `cursor`, and lends `work` a writer there, with the snapshot's adapter.
    pub fn write<T>(
        &mut self,
        snapshot: &Snapshot,
        prompt: String,
        cursor: CursorContext,
        interrupt: &Interrupt,
        work: impl FnOnce(Writer) -> Result<T>,
    ) -> Result<T> {
        let began = Instant::now();
        snapshot.handle.catch_up(CATCHING_UP);
        while began.elapsed() < CATCHING_UP
            && !self.adapters.adapts_all_weights()
            && self.learn(snapshot, true, interrupt)?
        {}
        let (project, passage) = (self.enter(snapshot, true), PromptText { lead: Vec::new(), text: prompt });
        let mut tokens = self.model.head.vocabulary.encode(&passage.text);
        let mut cache = self.model.cache(tokens.len() + 3 * Search::SLOTS)?;
        let adapter = self.adapters.apply(adapt_request(snapshot, &project), &mut cache);
        tokens.truncate(cache.capacity - 1);
        self.model.prefill(&mut cache, &tokens, interrupt)?;
        work(Writer {
            model: &mut self.model,
            cache: &mut cache,
            adapter,
            project: snapshot.settings.memory.enabled.then_some(&project),
            fitted: &self.fitted,
            goal: Goal {
                lines: 1,
                floor: 0.0,
                beam: snapshot.settings.decode.beam,
                drafts: snapshot.settings.decode.drafts,
            },
            deadline: Instant::now() + WRITING.max(Duration::from_millis(snapshot.settings.budget_ms)),
            interrupt,
            passage,
            cursor,
        })
    }

    /// Reads the best prompt for the snapshot, with the weights that will answer there.
    fn read_prompt(&mut self, snapshot: &Snapshot, interrupt: &Interrupt) -> Result<()> {
        let (project, head) = (self.enter(snapshot, true), self.model.head.clone());
        let prompt_request = prompt_request(snapshot, &project, &head);
        if self.adapters.adapts_all_weights() {
            let prompt = self.prompts.best(prompt_request);
            self.adapters.apply(adapt_request(snapshot, &project), self.prompts.cache(&prompt));
        }
        self.prompts.prepare(&mut self.model, prompt_request, interrupt)
    }

    /// Reads the best prompt for the snapshot, and fits its adapter to the windows at hand if it has none.
    pub fn warm_up(&mut self, snapshot: &Snapshot, interrupt: &Interrupt) -> Result<()> {
        self.read_prompt(snapshot, interrupt)?;
        snapshot.cursor.document.tree(&|| interrupt.check().is_err());
        interrupt.check().and_then(|()| self.learn(snapshot, false, interrupt)).map(drop)
    }

    /// Does the next piece of adaptation, and says whether there was any.
    pub fn learn(&mut self, snapshot: &Snapshot, slow: bool, interrupt: &Interrupt) -> Result<bool> {
        let project = self.enter(snapshot, true);
        let more = match adapt_request(snapshot, &project) {
            Some(request) => self.adapters.advance(&mut self.model, &self.fitted, request, slow, interrupt)?,
            None => false,
        };
        if self.adapters.adapts_all_weights() {
            // New weights have to read the prompt again.
            self.read_prompt(snapshot, interrupt)?;
        }
        Ok(more)
    }

    /// What each part makes of each token of the line, were `text` to follow the cursor.
    pub fn explain(&mut self, snapshot: &Snapshot, text: &str, interrupt: &Interrupt) -> Result<Explanation> {
        let (project, head) = (self.enter(snapshot, true), self.model.head.clone());
        let prompt = self.prompts.best(prompt_request(snapshot, &project, &head));
        let forced = explain::ForcedLine::new(
            &head.vocabulary,
            &prompt.plan.passage(&snapshot.cursor.context, &head.vocabulary),
            &snapshot.cursor.typed(),
            &text[crate::base::text::line_at(text, 0)],
            Search::SLOTS,
        );
        let adapt_request = adapt_request(snapshot, &project);
        let adapts_all_weights = self.adapters.adapts_all_weights();
        let mut score = |adapt_request: Option<AdaptRequest>| -> Result<Vec<TokenScore>> {
            let cache = self.prompts.cache(&prompt);
            let adapter = self.adapters.apply(adapt_request, cache);
            let outputs = self.model.read_all(cache, forced.inputs(), forced.from(), interrupt)?;
            let memory = snapshot.settings.memory.enabled.then_some(&*project);
            let mut evidence = Evidence::new(&snapshot.cursor.context, memory, Tokens::new(&head.vocabulary));
            forced.score(&head, &outputs, adapter, &mut evidence, &self.fitted)
        };
        let base = adapts_all_weights.then(|| score(None)).transpose()?;
        let mut tokens = score(adapt_request)?;
        let (windows, support_tokens) =
            adapt_request.map_or((&[][..], 0), |adapt_request| self.adapters.learned(adapt_request));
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
