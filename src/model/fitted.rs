//! The small weights that we train for one model: the adapter's feature map, token rarities, and the gate.

use std::path::Path;

use nalgebra::DMatrix;

use super::{Manifest, Matrices, Source, gru};
use crate::error::Result;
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
    /// The weights that the settings name: the shipped ones, or the user's own. The gate knows no token by its number,
    /// so a GRU shares it, and brings only its rarities.
    pub fn load(settings: &Settings) -> Result<Self> {
        let source = Source::find(&settings.model)?;
        let file = match (&*settings.weights, &source) {
            ("", Source::Transformer(manifest)) => Matrices::shipped(manifest.fitted)?,
            ("", Source::Gru(_)) => Matrices::shipped(Manifest::fallback_weights())?,
            (folder, _) => Matrices::read(&Path::new(folder).join(FILE))?,
        };
        let rarity =
            if let Source::Gru(folder) = &source { gru::rarity(folder.as_deref()) } else { file.get("rarity") }?;
        Ok(Self { centre: file.get("centre")?, projection: file.get("projection")?, rarity, gate: file.list("gate")? })
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let named = [("centre", &self.centre), ("projection", &self.projection), ("rarity", &self.rarity)];
        let named = named.into_iter().map(|(name, matrix)| (name.to_owned(), matrix));
        Matrices::save(&folder.join(FILE), named.chain(Matrices::numbered("gate", &self.gate)), false, &[])
    }
}
