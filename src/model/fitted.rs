//! The small weights that we train for one model: the adapter's feature map, token rarities, and the gate.

use std::path::Path;

use half::f16;
use nalgebra::DMatrix;
use safetensors::tensor::{Dtype, SafeTensors, TensorView};

use super::Manifest;
use crate::cache;
use crate::error::{AtPath, Error, Result, bad_model};
use crate::settings::Settings;

const FILE: &str = "fitted.safetensors";
/// Stored in the file, and raised whenever the meaning of a weight changes.
const FORMAT: &str = "1";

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
    /// The weights that the settings name: the shipped ones, or the user's own.
    pub fn load(settings: &Settings) -> Result<Self> {
        if settings.weights.is_empty() {
            return Self::decode(Manifest::find(&settings.model)?.fitted).map_err(bad_model);
        }
        let path = Path::new(&settings.weights).join(FILE);
        Self::decode(&std::fs::read(&path).at(&path)?).map_err(|why| Error::Model(format!("{}: {why}", path.display())))
    }

    fn decode(bytes: &[u8]) -> Result<Self, Box<dyn std::error::Error>> {
        let (_, header) = SafeTensors::read_metadata(bytes)?;
        if header.metadata().as_ref().and_then(|notes| notes.get("format")).is_none_or(|format| format != FORMAT) {
            return Err(format!("these are not weights of format {FORMAT}").into());
        }
        let file = SafeTensors::deserialize(bytes)?;
        let matrix = |name: &str| -> Result<DMatrix<f32>, Box<dyn std::error::Error>> {
            let tensor = file.tensor(name)?;
            let (&[columns, rows], Dtype::F16) = (tensor.shape(), tensor.dtype()) else {
                return Err(format!("`{name}` is not a float16 matrix").into());
            };
            let values = tensor.data().as_chunks().0.iter().map(|&bytes| f16::from_le_bytes(bytes).to_f32());
            Ok(DMatrix::from_iterator(rows, columns, values))
        };
        let layers = file.names().iter().filter(|name| name.starts_with("gate.")).count();
        let gate = (0..layers).map(|index| matrix(&format!("gate.{index}"))).collect::<Result<_, _>>()?;
        Ok(Self { centre: matrix("centre")?, projection: matrix("projection")?, rarity: matrix("rarity")?, gate })
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let named = [("centre", &self.centre), ("projection", &self.projection), ("rarity", &self.rarity)];
        let gate = self.gate.iter().enumerate().map(|(index, matrix)| (format!("gate.{index}"), matrix));
        let all = named.into_iter().map(|(name, matrix)| (name.to_owned(), matrix)).chain(gate);
        let halves =
            |matrix: &DMatrix<f32>| matrix.iter().flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect();
        let all: Vec<(String, _, Vec<u8>)> = all.map(|(name, matrix)| (name, matrix.shape(), halves(matrix))).collect();
        let views = all.iter().map(|(name, (rows, columns), bytes)| {
            (name, TensorView::new(Dtype::F16, vec![*columns, *rows], bytes).expect("the shape is the matrix's"))
        });
        let bytes =
            safetensors::serialize(views, Some([("format".into(), FORMAT.into())].into())).map_err(bad_model)?;
        std::fs::create_dir_all(folder).at(folder)?;
        cache::write_bytes(&folder.join(FILE), &bytes)
    }
}
