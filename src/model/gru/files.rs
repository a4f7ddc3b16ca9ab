//! A trained GRU on disk, and the one that is compiled in.

use std::path::Path;

use nalgebra::DMatrix;

use super::network::{self, NAMES};
use crate::base::read::read_text;
use crate::base::{Result, cache};
use crate::model::{Matrices, Vocabulary};

pub(crate) const WEIGHTS: &str = "gru.safetensors";
const TOKENIZER: &str = "tokenizer.json";
const EXPORT: &str = "model.onnx";

/// All that a GRU's folder holds.
pub(crate) struct Stored {
    /// The text of its `tokenizer.json`.
    pub tokenizer: String,
    pub weights: Vec<DMatrix<f32>>,
    /// Each token's surprisal among the names of the training corpus.
    pub rarity: DMatrix<f32>,
}

fn matrices(folder: Option<&Path>) -> Result<Matrices> {
    match folder {
        Some(folder) => Matrices::read(&folder.join(WEIGHTS)),
        None => Matrices::shipped(include_bytes!("../../../models/gru/gru.safetensors")),
    }
}

/// [`Stored::rarity`] alone.
pub(crate) fn rarity(folder: Option<&Path>) -> Result<DMatrix<f32>> {
    matrices(folder)?.get("rarity")
}

impl Stored {
    pub fn load(folder: Option<&Path>) -> Result<(Self, Vocabulary)> {
        let tokenizer = match folder {
            Some(folder) => read_text(&folder.join(TOKENIZER))?,
            None => include_str!("../../../models/gru/tokenizer.json").into(),
        };
        let (file, vocabulary) = (matrices(folder)?, Vocabulary::parse(&tokenizer)?);
        let weights: Vec<DMatrix<f32>> = NAMES.iter().map(|name| file.get(name)).collect::<Result<_>>()?;
        let (rarity, shapes) = (file.get("rarity")?, network::shapes(vocabulary.len()));
        if !weights.iter().map(DMatrix::shape).eq(shapes) || rarity.len() != vocabulary.len() {
            return Err(file.fault(format!("the shapes do not fit the {} tokens of {TOKENIZER}", vocabulary.len())));
        }
        Ok((Self { tokenizer, weights, rarity }, vocabulary))
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let named = NAMES.into_iter().zip(&self.weights).chain([("rarity", &self.rarity)]);
        Matrices::save(&folder.join(WEIGHTS), named.map(|(name, matrix)| (name.into(), matrix)), false, &[])?;
        cache::write_bytes(&folder.join(TOKENIZER), self.tokenizer.as_bytes())?;
        cache::write_bytes(&folder.join(EXPORT), &network::export(&self.weights))
    }
}
