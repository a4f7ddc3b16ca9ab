//! Keeps the adapters of the documents in use up to date, in the background.

use crate::adapt::{self, Adapted, Adapter, Encoder, Learner, Teacher, Tuner, Window};
use crate::error::Result;
use crate::memory::{Excerpt, Shelf};
use crate::model::{Cache, Fitted, Model};
use crate::page::Site;
use crate::runtime::Interrupt;
use crate::settings::Adapt;

/// How many documents keep their adapters.
const PUPILS: usize = 3;

/// The windows that an adapter learns from, and the lines that chose them.
#[derive(Default)]
struct Sources {
    windows: Vec<Window>,
    grounds: Vec<Excerpt>,
}

impl Sources {
    fn new(windows: Vec<Window>, lesson: Lesson) -> Self {
        Self { windows, grounds: Excerpt::around_cursor(&lesson.site.page) }
    }

    fn stand(&self, lesson: Lesson) -> bool {
        let mut all = self.windows.iter().map(|window| &window.excerpt).chain(&self.grounds);
        all.all(|excerpt| excerpt.stands(&lesson.site.page, lesson.shelf))
    }

    fn has(&self, window: &Window) -> bool {
        self.windows.iter().any(|own| own.id == window.id)
    }
}

/// One document's adapter.
#[derive(Default)]
struct Pupil {
    document: u64,
    /// The windows wanted for a page, and that page's key.
    wanted: Vec<Window>,
    wanted_for: Option<u64>,
    adapted: Option<Adapted>,
    learned: Sources,
    /// What the tuner is in the middle of learning for it.
    studying: Option<Sources>,
    /// The page on which both were last found to stand.
    checked: Option<u64>,
    begun: bool,
}

impl Pupil {
    /// Encodes one window or fits the output layer, and says whether either was due.
    fn advance_output(
        &mut self,
        (encoder, model): (&mut Encoder, &mut Model),
        lesson: Lesson,
        slow: bool,
        interrupt: &Interrupt,
    ) -> Result<bool> {
        let ((ready, missing), learned) = (encoder.sort(&self.wanted), self.learned.windows.len());
        let news = ready.iter().filter(|window| !self.learned.has(window)).count();
        let complete = missing.is_empty() && (news > 0 || ready.len() != learned);
        // While windows are still coming in, the steps are taken again each time that the support has doubled.
        if if slow { complete || news >= learned.max(8) } else { learned == 0 && news > 0 } {
            self.begun = true;
            self.adapted = encoder.fit(&ready, lesson.settings.steps, interrupt)?;
            self.learned = Sources::new(ready.into_iter().cloned().collect(), lesson);
            return Ok(true);
        }
        let Some(window) = missing.first().filter(|_| slow) else { return Ok(false) };
        encoder.encode(model, window, interrupt)?;
        self.begun = true;
        Ok(true)
    }

    /// Takes one step on all the weights, and says whether one was due. The old weights serve until the last step. A
    /// course goes on when the cursor moves, or none would end while someone types.
    fn advance_whole(
        &mut self,
        tuner: &mut Tuner,
        model: &Model,
        lesson: Lesson,
        interrupt: &Interrupt,
    ) -> Result<bool> {
        if self.studying.is_none() {
            if self.wanted.iter().all(|window| self.learned.has(window)) {
                return Ok(false);
            }
            tuner.restart(None)?;
            tuner.plan(&self.wanted, &model.head.vocabulary, lesson.settings.steps);
            self.studying = Some(Sources::new(self.wanted.clone(), lesson));
        }
        if !tuner.proceed(interrupt)? {
            (self.adapted, self.learned) = (tuner.finish()?, self.studying.take().unwrap_or_default());
        }
        Ok(true)
    }
}

pub(super) struct Tuition {
    teacher: Teacher,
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

/// Makes the lesson's pupil the last, and drops whatever it has learned from text that is gone.
fn attend<'a>(pupils: &'a mut Vec<Pupil>, lesson: Lesson) -> &'a mut Pupil {
    let known = pupils.iter().position(|pupil| pupil.document == lesson.document);
    let mut pupil =
        known.map_or_else(|| Pupil { document: lesson.document, ..Pupil::default() }, |at| pupils.remove(at));
    if pupil.checked.replace(lesson.site.page.key) != Some(lesson.site.page.key) {
        if !pupil.learned.stand(lesson) {
            (pupil.adapted, pupil.learned) = Default::default();
        }
        pupil.studying.take_if(|sources| !sources.stand(lesson));
    }
    // The tuner holds one course at a time.
    pupils.iter_mut().for_each(|other| other.studying = None);
    pupils.drain(..(pupils.len() + 1).saturating_sub(PUPILS));
    pupils.push_mut(pupil)
}

impl Tuition {
    pub fn new(model: &mut Model, fitted: &Fitted) -> Result<Self> {
        Ok(Self { teacher: Teacher::new(model, fitted)?, pupils: Vec::new() })
    }

    /// Drops every adapter. Encoded windows stay.
    pub fn reset(&mut self) {
        self.pupils.clear();
    }

    /// Has every adapter checked again, because other files have changed.
    pub fn doubt(&mut self) {
        self.pupils.iter_mut().for_each(|pupil| (pupil.wanted_for, pupil.checked) = (None, None));
    }

    /// Whether any of a document's windows have been encoded.
    pub fn knows(&self, document: u64) -> bool {
        self.pupils.iter().any(|pupil| pupil.document == document && pupil.begun)
    }

    /// Puts what is still true of the lesson's adaptation in force for `cache`; with no lesson, the base weights.
    pub fn apply(&mut self, lesson: Option<Lesson>, cache: &mut Cache) -> Option<(&mut Adapter, &mut Learner)> {
        self.teacher.apply(lesson.and_then(|lesson| attend(&mut self.pupils, lesson).adapted.as_mut()), cache)
    }

    /// The windows that the document's adapter learned from, and how many of their tokens.
    pub fn learned(&mut self, lesson: Lesson) -> (&[Window], usize) {
        let pupil = attend(&mut self.pupils, lesson);
        (&pupil.learned.windows, pupil.adapted.as_ref().map_or(0, Adapted::positions))
    }

    /// Does the next piece of work for the lesson, and says whether there was any. Unless it may be `slow`, it only gives
    /// a document that has no adapter one from the encoded windows at hand.
    pub fn advance(
        &mut self,
        model: &mut Model,
        fitted: &Fitted,
        lesson: Lesson,
        slow: bool,
        interrupt: &Interrupt,
    ) -> Result<bool> {
        let (pupil, page) = (attend(&mut self.pupils, lesson), &lesson.site.page);
        if pupil.wanted_for != Some(page.key) {
            let tree = page.document.tree(&|| interrupt.check().is_err());
            interrupt.check()?;
            pupil.wanted = adapt::support(page, tree, lesson.shelf, lesson.settings, &model.head, fitted);
            pupil.wanted_for = Some(page.key);
        }
        match &mut self.teacher {
            Teacher::Output(encoder) => pupil.advance_output((encoder, model), lesson, slow, interrupt),
            Teacher::Whole(tuner) => Ok(slow && pupil.advance_whole(tuner, model, lesson, interrupt)?),
        }
    }
}
