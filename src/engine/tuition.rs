//! Keeps the adapters of the documents in use up to date, in the background.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::adapt::{self, Adapter, Encoded, Learner, Window};
use crate::error::Result;
use crate::memory::{Excerpt, Shelf};
use crate::model::{Cache, Fitted, Transformer};
use crate::page::Site;
use crate::runtime::Interrupt;
use crate::settings::Adapt;

/// How many documents keep their adapters.
const PUPILS: usize = 3;
/// How many encoded positions are kept for reuse, at about 5 kB each.
const KEPT_POSITIONS: usize = 12_000;

/// One document's adapter.
#[derive(Default)]
struct Pupil {
    document: u64,
    /// The windows wanted for a page, by its key.
    wanted: Option<(u64, Vec<Window>)>,
    adapter: Option<Adapter>,
    /// The windows that the adapter learned from, and the lines that chose them.
    learned: Vec<Window>,
    grounds: Vec<Excerpt>,
    /// The page on which those were last found to stand.
    checked: Option<u64>,
    begun: bool,
}

pub(super) struct Tuition {
    learner: Learner,
    /// Apart from the prompts' caches, so that learning never costs a prompt.
    cache: Cache,
    /// Windows by their content, so that an edit re-encodes only what it touched; each with when it was last wanted.
    encoded: FxHashMap<u64, (Encoded, u64)>,
    clock: u64,
    /// The most recently used last.
    pupils: Vec<Pupil>,
}

/// What a document's adapter is to be fitted to.
#[derive(Clone, Copy)]
pub(super) struct Lesson<'a> {
    pub document: u64,
    pub site: &'a Site,
    pub shelf: &'a Shelf,
    pub settings: &'a Adapt,
}

impl Tuition {
    pub fn new(model: &mut Transformer, fitted: &Fitted) -> Result<Self> {
        let (learner, cache) =
            (Learner::new(&model.runtime, model.head.clone(), fitted)?, model.cache(Learner::WINDOW_TOKENS)?);
        Ok(Self { learner, cache, encoded: FxHashMap::default(), clock: 0, pupils: Vec::new() })
    }

    /// Drops every adapter. Encoded windows stay.
    pub fn reset(&mut self) {
        self.pupils.clear();
    }

    /// Has every adapter checked again, because other files have changed.
    pub fn doubt(&mut self) {
        self.pupils.iter_mut().for_each(|pupil| (pupil.wanted, pupil.checked) = (None, None));
    }

    /// Makes the lesson's pupil the last, and drops its adapter if anything that it learned from is gone.
    fn attend(&mut self, lesson: Lesson) -> &mut Pupil {
        let known = self.pupils.iter().position(|pupil| pupil.document == lesson.document);
        let mut pupil =
            known.map_or_else(|| Pupil { document: lesson.document, ..Pupil::default() }, |at| self.pupils.remove(at));
        let page = &lesson.site.page;
        if pupil.checked.replace(page.key) != Some(page.key) {
            let mut sources = pupil.learned.iter().map(|window| &window.excerpt).chain(&pupil.grounds);
            if !sources.all(|excerpt| excerpt.stands(page, lesson.shelf)) {
                (pupil.adapter, pupil.learned, pupil.grounds) = Default::default();
            }
        }
        self.pupils.drain(..(self.pupils.len() + 1).saturating_sub(PUPILS));
        self.pupils.push_mut(pupil)
    }

    /// Whether any of a document has been learned.
    pub fn knows(&self, document: u64) -> bool {
        self.pupils.iter().any(|pupil| pupil.document == document && pupil.begun)
    }

    /// The document's adapter, if it has one that is still true.
    pub fn adapter(&mut self, lesson: Lesson) -> Option<(&mut Adapter, &mut Learner)> {
        self.attend(lesson);
        Some((self.pupils.last_mut()?.adapter.as_mut()?, &mut self.learner))
    }

    pub fn learned(&mut self, lesson: Lesson) -> &[Window] {
        &self.attend(lesson).learned
    }

    /// Does the next piece of work for the lesson, and says whether there was any. Without `encode`, it only gives a
    /// document that has no adapter one from the windows at hand.
    pub fn advance(
        &mut self,
        model: &mut Transformer,
        fitted: &Arc<Fitted>,
        lesson: Lesson,
        encode: bool,
        interrupt: &Interrupt,
    ) -> Result<bool> {
        self.attend(lesson);
        let (pupil, page) = (self.pupils.last_mut().expect("`attend` put it there"), &lesson.site.page);
        let wanted = match &mut pupil.wanted {
            Some((key, wanted)) if *key == page.key => wanted,
            stale => {
                let tree = page.document.tree(&|| interrupt.check().is_err());
                interrupt.check()?;
                let wanted = adapt::support(page, tree, lesson.shelf, lesson.settings, &model.head.vocabulary, fitted);
                self.clock += 1;
                wanted.iter().for_each(|window| {
                    self.encoded.get_mut(&window.id).into_iter().for_each(|known| known.1 = self.clock)
                });
                &mut stale.insert((page.key, wanted)).1
            }
        };
        let (ready, missing): (Vec<&Window>, Vec<&Window>) =
            wanted.iter().partition(|window| self.encoded.contains_key(&window.id));
        let news = ready.iter().filter(|window| pupil.learned.iter().all(|learned| learned.id != window.id)).count();
        let complete = missing.is_empty() && (news > 0 || ready.len() != pupil.learned.len());
        // While windows are still coming in, the steps are taken again each time that the support has doubled.
        let due =
            if encode { complete || news >= pupil.learned.len().max(8) } else { pupil.learned.is_empty() && news > 0 };
        if due {
            let encoded: Vec<&Encoded> = ready.iter().map(|window| &self.encoded[&window.id].0).collect();
            pupil.begun = true;
            pupil.adapter = self.learner.fit(&encoded, lesson.settings.steps, interrupt)?;
            (pupil.learned, pupil.grounds) = (ready.into_iter().cloned().collect(), Excerpt::around_cursor(page));
            return Ok(true);
        }
        let Some(window) = missing.first().filter(|_| encode) else { return Ok(false) };
        let (tokens, from) = window.tokens(&model.head.vocabulary);
        let readings = model.read_all(&mut self.cache, &tokens[..tokens.len() - 1], from, interrupt)?;
        let lessons = Learner::lessons(&model.head, readings, &tokens[from + 1..]);
        self.encoded.insert(window.id, (self.learner.encode(lessons)?, self.clock));
        pupil.begun = true;
        self.evict();
        Ok(true)
    }

    /// Drops the windows that were wanted longest ago, but none that is wanted now.
    fn evict(&mut self) {
        while self.encoded.values().map(|(encoded, _)| encoded.positions.len() + 1).sum::<usize>() > KEPT_POSITIONS {
            let current =
                self.pupils.last().and_then(|pupil| pupil.wanted.as_ref()).map_or(&[][..], |wanted| &wanted.1);
            let spare = self.encoded.iter().filter(|(id, _)| current.iter().all(|window| window.id != **id));
            let Some((&oldest, _)) = spare.min_by_key(|(_, (_, wanted))| *wanted) else { return };
            self.encoded.remove(&oldest);
        }
    }
}
