//! Reads a Llama checkpoint one tensor at a time, so that exporting needs little memory.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use half::bf16;
use nalgebra::DMatrix;
use safetensors::tensor::{Dtype, Metadata};
use serde::Deserialize;

use crate::error::{AtPath, Error, Result, bad_model};

/// The part of `config.json` that shapes the graph.
#[derive(Debug, Clone, Deserialize)]
pub(super) struct Config {
    pub hidden_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub num_key_value_heads: usize,
    pub max_position_embeddings: usize,
    pub rms_norm_eps: f32,
    pub rope_theta: f64,
    pub bos_token_id: u32,
}

impl Config {
    pub fn read(folder: &Path) -> Result<Self> {
        serde_json::from_str(&crate::workspace::read_text(&folder.join("config.json"))?).map_err(bad_model)
    }

    /// The layers whose states, beside the last, describe a position to the adapter.
    pub fn tapped_layers(&self) -> [usize; 2] {
        [self.num_hidden_layers / 2, self.num_hidden_layers * 4 / 5]
    }

    pub fn head_size(&self) -> usize {
        self.hidden_size / self.num_attention_heads
    }
}

pub(super) struct Checkpoint {
    pub config: Config,
    path: PathBuf,
    file: File,
    header: Metadata,
    data_start: u64,
}

impl Checkpoint {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join("model.safetensors");
        let (mut file, mut length) = (File::open(&path).at(&path)?, [0; 8]);
        file.read_exact(&mut length).at(&path)?;
        let length = u64::from_le_bytes(length);
        let header = serde_json::from_reader(std::io::BufReader::new((&file).take(length))).map_err(bad_model)?;
        Ok(Self { config: Config::read(folder)?, path, file, header, data_start: 8 + length })
    }

    /// A tensor's numbers, and the length of its rows.
    pub fn raw(&self, name: &str) -> Result<(Vec<bf16>, usize)> {
        let info = self.header.info(&format!("model.{name}.weight")).filter(|info| info.dtype == Dtype::BF16);
        let info = info.ok_or_else(|| Error::Model(format!("there is no bfloat16 tensor `{name}`")))?;
        let mut data = vec![bf16::ZERO; info.shape.iter().product()];
        let mut file = &self.file;
        file.seek(SeekFrom::Start(self.data_start + info.data_offsets.0 as u64)).at(&self.path)?;
        file.read_exact(bytemuck::cast_slice_mut(&mut data)).at(&self.path)?;
        Ok((data, *info.shape.last().unwrap_or(&1)))
    }

    /// A layer's weights, with a row for each input and a column for each output. A vector is one column.
    pub fn matrix(&self, name: &str) -> Result<DMatrix<f32>> {
        self.raw(name).map(|(data, inputs)| widen(&data, inputs))
    }
}

/// The stored rows as the columns of a matrix.
pub(super) fn widen(data: &[bf16], inputs: usize) -> DMatrix<f32> {
    DMatrix::from_vec(inputs, data.len() / inputs, data.iter().map(|value| value.to_f32()).collect())
}
