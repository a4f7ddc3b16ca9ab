//! Keeps the adapters of the documents in use up to date, in the background.

use std::num::NonZeroUsize;

use lru::LruCache;

use super::{Adapted, Adapter, AdapterGraphs, Encoder, Trainer, Tuner, Window};
use crate::adapt;
use crate::base::Result;
use crate::base::settings::Adapt;
use crate::memory::{CursorContext, Excerpt, ProjectView};
use crate::model::{FittedWeights, KvCache, Model};
use crate::runtime::Interrupt;

/// How many documents keep their adapters.
const KEPT_ADAPTERS: NonZeroUsize = NonZeroUsize::new(3).unwrap();

/// The windows that an adapter learns from, and the lines that chose them.
#[derive(Default)]
struct Support {
    windows: Vec<Window>,
    chosen_by: Vec<Excerpt>,
}

impl Support {
    fn new(windows: Vec<Window>, request: AdaptRequest) -> Self {
        Self { windows, chosen_by: Excerpt::around_cursor(&request.cursor.context) }
    }

    fn stand(&self, request: AdaptRequest) -> bool {
        let mut all = self.windows.iter().map(|window| &window.excerpt).chain(&self.chosen_by);
        all.all(|excerpt| excerpt.stands(&request.cursor.context, request.project))
    }

    fn has(&self, window: &Window) -> bool {
        self.windows.iter().any(|own| own.id == window.id)
    }
}

/// One document's adapter.
#[derive(Default)]
struct DocumentAdapter {
    /// The windows wanted for a file context, and that file context's key.
    wanted: Vec<Window>,
    wanted_for: Option<u64>,
    adapted: Option<Adapted>,
    learned: Support,
    /// What the tuner is in the middle of learning for it.
    in_training: Option<Support>,
    /// The file context on which both were last found to stand.
    checked: Option<u64>,
    begun: bool,
}

impl DocumentAdapter {
    /// Encodes one window or fits the output layer, and says whether either was due.
    fn advance_output(
        &mut self,
        (encoder, model): (&mut Encoder, &mut Model),
        request: AdaptRequest,
        slow: bool,
        interrupt: &Interrupt,
    ) -> Result<bool> {
        let ((ready, missing), learned) = (encoder.sort(&self.wanted), self.learned.windows.len());
        let news = ready.iter().filter(|window| !self.learned.has(window)).count();
        let complete = missing.is_empty() && (news > 0 || ready.len() != learned);
        // While windows are still coming in, the steps are taken again each time that the support has doubled.
        let is_due = if slow { complete || news >= learned.max(8) } else { learned == 0 && news > 0 };
        if is_due {
            self.begun = true;
            self.adapted = encoder.fit(&ready, request.settings.steps, interrupt)?;
            self.learned = Support::new(ready.into_iter().cloned().collect(), request);
            return Ok(true);
        }
        let Some(window) = missing.first().filter(|_| slow) else { return Ok(false) };
        encoder.encode(model, window, interrupt)?;
        self.begun = true;
        Ok(true)
    }

    /// Takes one step on all the weights, and says whether one was due. The old weights serve until the last step. The
    /// steps go on when the cursor moves, or they would never end while someone types.
    fn advance_whole(
        &mut self,
        tuner: &mut Tuner,
        model: &Model,
        request: AdaptRequest,
        interrupt: &Interrupt,
    ) -> Result<bool> {
        if self.in_training.is_none() {
            if self.wanted.iter().all(|window| self.learned.has(window)) {
                return Ok(false);
            }
            tuner.restart(None)?;
            tuner.plan(&self.wanted, &model.head.vocabulary, request.settings.steps);
            self.in_training = Some(Support::new(self.wanted.clone(), request));
        }
        if !tuner.proceed(interrupt)? {
            (self.adapted, self.learned) = (tuner.finish()?, self.in_training.take().unwrap_or_default());
        }
        Ok(true)
    }
}

pub(crate) struct AdapterCache {
    trainer: Trainer,
    /// By document.
    documents: LruCache<u64, DocumentAdapter>,
}

/// What a document's adapter is to be fitted to.
#[derive(Clone, Copy)]
pub(crate) struct AdaptRequest<'a> {
    pub document: u64,
    pub cursor: &'a CursorContext,
    pub project: &'a ProjectView,
    pub settings: &'a Adapt,
}

/// The document's adapter, without whatever it has learned from text that is gone.
fn adapter_for<'a>(
    documents: &'a mut LruCache<u64, DocumentAdapter>,
    request: AdaptRequest,
) -> &'a mut DocumentAdapter {
    // The tuner works for one document at a time.
    for (_, other) in documents.iter_mut().filter(|(document, _)| **document != request.document) {
        other.in_training = None;
    }
    let state = documents.get_or_insert_mut(request.document, DocumentAdapter::default);
    if state.checked.replace(request.cursor.context.key) != Some(request.cursor.context.key) {
        if !state.learned.stand(request) {
            state.adapted = None;
            state.learned = Support::default();
        }
        state.in_training.take_if(|sources| !sources.stand(request));
    }
    state
}

impl AdapterCache {
    pub fn new(model: &mut Model, fitted: &FittedWeights) -> Result<Self> {
        Ok(Self { trainer: Trainer::new(model, fitted)?, documents: LruCache::new(KEPT_ADAPTERS) })
    }

    /// Whether adaptation changes the whole model, which must then read its prompt again, or only its output layer.
    pub fn adapts_all_weights(&self) -> bool {
        matches!(self.trainer, Trainer::Whole(_))
    }

    /// Drops every adapter. Encoded windows stay.
    pub fn reset(&mut self) {
        self.documents.clear();
    }

    /// Has every adapter checked again, because other files have changed.
    pub fn invalidate(&mut self) {
        for (_, state) in &mut self.documents {
            state.wanted_for = None;
            state.checked = None;
        }
    }

    /// Whether any of a document's windows have been encoded.
    pub fn knows(&self, document: u64) -> bool {
        self.documents.peek(&document).is_some_and(|state| state.begun)
    }

    /// Puts what is still true of the request's adaptation in force for `cache`; with no request, the base weights.
    pub fn apply(
        &mut self,
        request: Option<AdaptRequest>,
        cache: &mut KvCache,
    ) -> Option<(&mut Adapter, &mut AdapterGraphs)> {
        self.trainer
            .apply(request.and_then(|request| adapter_for(&mut self.documents, request).adapted.as_mut()), cache)
    }

    /// The windows that the document's adapter learned from, and how many of their tokens.
    pub fn learned(&mut self, request: AdaptRequest) -> (&[Window], usize) {
        let state = adapter_for(&mut self.documents, request);
        (&state.learned.windows, state.adapted.as_ref().map_or(0, Adapted::positions))
    }

    /// Does the next piece of work for the request, and says whether there was any. Unless it may be `slow`, it only gives
    /// a document that has no adapter one from the encoded windows at hand.
    pub fn advance(
        &mut self,
        model: &mut Model,
        fitted: &FittedWeights,
        request: AdaptRequest,
        slow: bool,
        interrupt: &Interrupt,
    ) -> Result<bool> {
        let (state, context) = (adapter_for(&mut self.documents, request), &request.cursor.context);
        if state.wanted_for != Some(context.key) {
            let tree = context.document.tree(&|| interrupt.check().is_err());
            interrupt.check()?;
            state.wanted = adapt::support(context, tree, request.project, request.settings, &model.head, fitted);
            state.wanted_for = Some(context.key);
        }
        match &mut self.trainer {
            Trainer::Output(encoder) => state.advance_output((encoder, model), request, slow, interrupt),
            Trainer::Whole(tuner) => Ok(slow && state.advance_whole(tuner, model, request, interrupt)?),
        }
    }
}
