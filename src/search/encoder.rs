//! The pretrained sentence encoder. It always runs on the CPU, one text at a time, so that a text's vector does
//! not depend on what it was batched with.

use std::path::PathBuf;

use nalgebra::DVector;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokenizers::{EncodeOptions, Tokenizer};

use super::words;
use crate::base::error::bad_model;
use crate::base::read::read_model_text;
use crate::base::{Report, Result, Settings, cache};
use crate::model::{Manifest, for_fragments};
use crate::runtime::{Interrupt, Runtime, Session};

pub(crate) const WIDTH: usize = 384;
/// The tokens that start and end a text.
const MARKS: [i64; 2] = [101, 102];
/// How many tokens of a piece of code are read, and of a query or a name. More of the code is slower and no better.
const TOKENS: [usize; 2] = [64, 48];
/// The weight of the name's vector, beside the code's.
const NAME_SHARE: f32 = 0.5;
/// What takes a component of a unit vector to a byte. Few are larger than 0.3.
const SCALE: f32 = 400.0;

/// A unit vector, with a byte for each component.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Vector(Box<[i8]>);

impl Vector {
    pub fn of(values: &DVector<f32>) -> Self {
        Self(values.normalize().iter().map(|value| (value * SCALE).round() as i8).collect())
    }

    pub fn values(&self) -> DVector<f32> {
        DVector::from_iterator(self.0.len(), self.0.iter().map(|&byte| f32::from(byte) / SCALE))
    }

    /// A function that gives a vector's product with `probe`, in integers, which is several times faster.
    pub fn dots_with(probe: &DVector<f32>) -> impl Fn(&Self) -> f32 + use<> {
        let step = probe.amax().max(f32::MIN_POSITIVE) / 8192.0;
        let probe: Vec<i16> = probe.iter().map(|value| (value / step).round() as i16).collect();
        move |vector| {
            vector.0.iter().zip(&probe).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum::<i32>() as f32 * step / SCALE
        }
    }
}

/// It can be used from several threads, each of which borrows a session.
pub(crate) struct Encoder {
    pub runtime: Runtime,
    tokenizer: Tokenizer,
    graph: PathBuf,
    idle: Mutex<Vec<Session>>,
}

impl Encoder {
    /// Loads the runtime and the encoder, fetching what is not cached.
    pub fn load(settings: &Settings, report: Report) -> Result<Self> {
        let runtime = Runtime::cpu(settings, report)?.with_threads(1);
        let manifest = Manifest::parse(include_str!("../../models/minilm/manifest.toml"));
        let folder = cache::lock_reporting(&manifest.folder()?, report)
            .and_then(|_lock| manifest.checkpoint(settings.is_offline(), report))?;
        let tokenizer = for_fragments(&read_model_text(&folder.join("tokenizer.json"))?)?;
        let graph = folder.join("onnx-model_quantized.onnx");
        // One for the index and one for queries.
        let idle = Mutex::new(vec![runtime.open(&graph)?, runtime.open(&graph)?]);
        Ok(Self { runtime, tokenizer: tokenizers::from_str(&tokenizer).map_err(bad_model)?, graph, idle })
    }

    /// The mean state over the first `most` tokens of `words`, at unit length.
    pub fn encode(&self, words: &[String], most: usize) -> Result<DVector<f32>> {
        let (text, mut pieces) = (words[..words.len().min(most)].join(" "), Vec::new());
        self.tokenizer.encode_into(&text, &EncodeOptions::no_specials(), &mut pieces).map_err(bad_model)?;
        let pieces = pieces.into_iter().take(most - 2).map(|piece| i64::from(piece.id()));
        let tokens: Vec<i64> = [MARKS[0]].into_iter().chain(pieces).chain([MARKS[1]]).collect();
        let idle = self.idle.lock().pop();
        let mut session = idle.map_or_else(|| self.runtime.open(&self.graph), Ok)?;
        let (mut binding, shape) = (session.binding()?, [1, tokens.len()]);
        binding.set("attention_mask", &shape, vec![1i64; tokens.len()])?;
        binding.set("token_type_ids", &shape, vec![0i64; tokens.len()])?;
        binding.set("input_ids", &shape, tokens)?;
        let [states] = session.run(&mut binding, ["last_hidden_state"], &Interrupt::default())?;
        self.idle.lock().push(session);
        Ok(nalgebra::DMatrixView::from_slice(states.floats(), WIDTH, shape[1]).column_sum().normalize())
    }

    pub fn query(&self, text: &str) -> Result<Vector> {
        Ok(Vector::of(&self.encode(&words::split(text), TOKENS[1])?))
    }

    /// The code after its name, with the name once more by itself. Code with no name has its distinct words for one.
    pub fn code(&self, name: &str, code: &str) -> Result<Vector> {
        let (name, code) = (words::split(name), words::split(&code[..code.floor_char_boundary(20 * TOKENS[0])]));
        let (whole, name) = match name.is_empty() {
            true => (code.clone(), words::distinct(&code)),
            false => ([&name[..], &[".".into()], &code].concat(), name),
        };
        Ok(Vector::of(&(self.encode(&whole, TOKENS[0])? + self.encode(&name, TOKENS[1])? * NAME_SHARE)))
    }
}
