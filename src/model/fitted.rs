//! The small weights that we train for one model: the adapter's feature map, token rarities, and the gate.

use std::path::{Path, PathBuf};

use nalgebra::DMatrix;
use xxhash_rust::xxh3::xxh3_64;

use super::manifest::SHIPPED_WEIGHTS;
use super::{Head, Manifest, Matrices, Source, gru};
use crate::error::{Error, Result};
use crate::settings::Settings;

const FILE: &str = "fitted.safetensors";

/// Every matrix has a row for each input and a column for each output.
#[derive(Debug, Clone)]
pub(crate) struct Fitted {
    /// The mean hidden state.
    pub centre: DMatrix<f32>,
    /// Whitens a centred hidden state.
    pub projection: DMatrix<f32>,
    /// Each token's surprisal in the training corpus, in nats.
    pub rarity: DMatrix<f32>,
    /// The weights and then the biases of each layer of the gate.
    pub gate: Vec<DMatrix<f32>>,
}

impl Fitted {
    fn of(file: &Matrices) -> Result<Self> {
        let [centre, projection, rarity] = ["centre", "projection", "rarity"].map(|name| file.get(name));
        Ok(Self { centre: centre?, projection: projection?, rarity: rarity?, gate: file.list("gate")? })
    }

    pub fn read(folder: &Path) -> Result<Self> {
        Self::of(&Matrices::read(&folder.join(FILE))?)
    }

    /// The weights that need no model to be loaded: the user's own, or else the shipped ones. The gate knows no token
    /// by its number, so it serves the memory and the GRU, which brings only its rarities.
    pub fn load(settings: &Settings) -> Result<Self> {
        let mut fitted = match &*settings.weights {
            "" => Self::of(&Matrices::shipped(SHIPPED_WEIGHTS)?)?,
            folder => Self::read(folder.as_ref())?,
        };
        if let Source::Gru(folder) = Source::find(&settings.model)? {
            fitted.rarity = gru::rarity(folder.as_deref())?;
        }
        Ok(fitted)
    }

    /// Where the weights that are fitted to a model on this machine are kept.
    pub fn folder(manifest: &Manifest) -> Result<PathBuf> {
        Ok(manifest.folder()?.join(format!("fitted-{:016x}", xxh3_64(manifest.version()?.as_bytes()))))
    }

    /// Fails unless they have the shapes that a model needs.
    pub fn check(&self, head: &Head) -> Result<()> {
        let maps = [self.centre.len(), self.projection.nrows()] == [head.state_width; 2] || !head.attends();
        let wrong = "the `weights` were fitted to another model; unset them, or run `attune train gate` for this one";
        if maps && self.rarity.len() == head.vocabulary.len() { Ok(()) } else { Err(Error::Model(wrong.into())) }
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        if !self.gate.iter().chain([&self.projection]).flatten().all(|value| value.is_finite()) {
            return Err(Error::Model("fitting weights to it gave values that are not numbers".into()));
        }
        let named = [("centre", &self.centre), ("projection", &self.projection), ("rarity", &self.rarity)];
        let named = named.into_iter().map(|(name, matrix)| (name.to_owned(), matrix));
        Matrices::save(&folder.join(FILE), named.chain(Matrices::numbered("gate", &self.gate)), false, &[])
    }
}
