//! The small weights that we train for one model: the adapter's feature map, token rarities, and the gate.

use std::path::{Path, PathBuf};

use nalgebra::DMatrix;
use xxhash_rust::xxh3::xxh3_64;

use super::manifest::SHIPPED_WEIGHTS;
use super::{Head, Manifest, Matrices, Source, gru};
use crate::base::{Error, Result, Settings};

const FILE: &str = "fitted.safetensors";
/// The inputs of a gate whose file does not name them.
const UNNAMED_FEATURES: &str = include_str!("../../models/unnamed-features.txt");

/// Every matrix has a row for each input and a column for each output.
#[derive(Debug, Clone)]
pub(crate) struct FittedWeights {
    /// The mean hidden state.
    pub centre: DMatrix<f32>,
    /// Whitens a centred hidden state.
    pub projection: DMatrix<f32>,
    /// Each token's surprisal in the training corpus, in nats.
    pub rarity: DMatrix<f32>,
    /// The weights and then the biases of each layer of the gate.
    pub gate: Vec<DMatrix<f32>>,
    /// The name of each of the gate's inputs.
    pub features: Vec<String>,
}

impl FittedWeights {
    /// The weights in `file`, with the gate's inputs in the order of `features`.
    fn of(file: &Matrices, features: &[String]) -> Result<Self> {
        let [centre, projection, rarity] = ["centre", "projection", "rarity"].map(|name| file.get(name));
        let names = file.note("features").unwrap_or_else(|_| UNNAMED_FEATURES.into());
        let gate = align(file.list("gate")?, &names.lines().collect::<Vec<_>>(), features)
            .map_err(|why| file.fault(format!("{why}; run `attune train gate` again")))?;
        Ok(Self { centre: centre?, projection: projection?, rarity: rarity?, gate, features: features.into() })
    }

    pub fn read(folder: &Path, features: &[String]) -> Result<Self> {
        Self::of(&Matrices::read(&folder.join(FILE))?, features)
    }

    /// The weights that need no model to be loaded: the user's own, or else the shipped ones. The gate knows no token
    /// by its number, so it serves the memory and the GRU, which brings only its rarities.
    pub fn load(settings: &Settings, features: &[String]) -> Result<Self> {
        let mut fitted = match &*settings.weights {
            "" => Self::of(&Matrices::shipped(SHIPPED_WEIGHTS)?, features)?,
            folder => Self::read(folder.as_ref(), features)?,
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
        let maps = [self.centre.len(), self.projection.nrows()] == [head.state_width; 2] || head.rows.is_none();
        let wrong = "the `weights` were fitted to another model; unset them, or run `attune train gate` for this one";
        if maps && self.rarity.len() == head.vocabulary.len() { Ok(()) } else { Err(Error::Model(wrong.into())) }
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        if !self.gate.iter().chain([&self.projection]).flatten().all(|value| value.is_finite()) {
            return Err(Error::Model("fitting weights to it gave values that are not numbers".into()));
        }
        let named = [("centre", &self.centre), ("projection", &self.projection), ("rarity", &self.rarity)];
        let named = named.into_iter().map(|(name, matrix)| (name.to_owned(), matrix));
        Matrices::save(
            &folder.join(FILE),
            named.chain(Matrices::numbered("gate", &self.gate)),
            false,
            &[("features", self.features.join("\n"))],
        )
    }
}

/// A gate that was trained on the `stored` features, as one that takes the `wanted` ones. Those that it never saw get no
/// weight.
fn align(mut gate: Vec<DMatrix<f32>>, stored: &[&str], wanted: &[String]) -> Result<Vec<DMatrix<f32>>, String> {
    let (layers, unpaired) = gate.as_chunks();
    let outputs = layers.iter().try_fold(stored.len(), |inputs, [weights, biases]| {
        (weights.nrows() == inputs && biases.shape() == (weights.ncols(), 1)).then_some(weights.ncols())
    });
    if layers.is_empty() || !unpaired.is_empty() || outputs != Some(1) {
        return Err("the gate's weights have the wrong shape".into());
    }
    let mut first = DMatrix::zeros(wanted.len(), gate[0].ncols());
    for (row, name) in gate[0].row_iter().zip(stored) {
        let place = wanted.iter().position(|known| known == name);
        first.set_row(place.ok_or_else(|| format!("the gate uses `{name}`, which this release does not know"))?, &row);
    }
    gate[0] = first;
    Ok(gate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gate_finds_its_features_by_name() {
        let gate = || vec![DMatrix::from_column_slice(2, 1, &[1.0, 2.0]), DMatrix::zeros(1, 1)];
        let wanted = ["second", "new", "first"].map(String::from);
        assert_eq!(align(gate(), &["first", "second"], &wanted).unwrap()[0].as_slice(), [2.0, 0.0, 1.0]);
        assert!(align(gate(), &["first", "lost"], &wanted).unwrap_err().contains("`lost`"));
        assert!(align(gate(), &["first"], &wanted).unwrap_err().contains("shape"));
    }
}
