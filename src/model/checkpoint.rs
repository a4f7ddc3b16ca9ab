//! Reads a checkpoint one tensor at a time, so that exporting needs little memory.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use nalgebra::DMatrix;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::Deserialize;

use super::config::Config;
use super::table::Table;
use crate::base::{AtPath, Error, Result};

pub(super) const WHOLE: &str = "model.safetensors";
pub(super) const INDEX: &str = "model.safetensors.index.json";

/// The names of the files that hold the weights of the checkpoint in `folder`.
pub(super) fn shards(folder: &Path) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }
    let path = folder.join(INDEX);
    if folder.join(WHOLE).exists() || !path.exists() {
        return Ok(vec![WHOLE.into()]);
    }
    let fault = |why: String| Error::Model(format!("{}: {why}", path.display()));
    let index: Index =
        serde_json::from_str(&crate::base::read::read_text(&path)?).map_err(|why| fault(why.to_string()))?;
    let names: BTreeSet<String> = index.weight_map.into_values().collect();
    match names.iter().find(|name| Path::new(name).file_name() != Some(name.as_ref())) {
        Some(name) => Err(fault(format!("`{name}` is not the name of a file beside it"))),
        None => Ok(names.into_iter().collect()),
    }
}

struct Shard {
    path: PathBuf,
    header: Metadata,
    data_start: u64,
}

impl Shard {
    fn open(path: PathBuf) -> Result<Self> {
        let damaged = |why: String| Error::Model(format!("{} is damaged: {why}", path.display()));
        let (mut file, mut length) = (File::open(&path).at(&path)?, [0; 8]);
        file.read_exact(&mut length).map_err(|why| damaged(why.to_string()))?;
        let (length, size) = (u64::from_le_bytes(length), file.metadata().at(&path)?.len());
        let header: Metadata =
            serde_json::from_reader(BufReader::new(file.take(length))).map_err(|why| damaged(why.to_string()))?;
        match length.saturating_add(8 + header.data_len() as u64) {
            expected if expected == size => Ok(Self { path, header, data_start: 8 + length }),
            expected => Err(damaged(format!("it has {size} bytes, not {expected}"))),
        }
    }
}

pub(super) struct Checkpoint {
    pub config: Config,
    shards: Vec<Shard>,
}

impl Checkpoint {
    pub fn open(folder: &Path) -> Result<Self> {
        let config = Config::read(folder)?;
        let shards = shards(folder)?.into_iter().map(|name| Shard::open(folder.join(name))).collect::<Result<_>>()?;
        Ok(Self { config, shards })
    }

    fn find(&self, name: &str) -> Option<(&Shard, &TensorInfo)> {
        self.shards.iter().find_map(|shard| Some((shard, shard.header.info(name)?)))
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// The first `rows` rows of a tensor, which must be `width` long. A vector is one row.
    pub fn table(&self, name: &str, rows: usize, width: usize) -> Result<Table> {
        let fault = |why: String| Error::Model(format!("the tensor `{name}` {why}"));
        let (shard, info) = self.find(name).ok_or_else(|| fault("is missing".into()))?;
        if !Table::KINDS.contains(&info.dtype) {
            return Err(fault(format!("is of type {}, which is not supported", info.dtype)));
        }
        if info.shape.last() != Some(&width) || info.shape.iter().product::<usize>() < rows * width {
            let needed = format!("where the configuration and the tokenizer call for {rows} rows of {width}");
            return Err(fault(format!("has the shape {:?}, {needed}", info.shape)));
        }
        let mut file = File::open(&shard.path).at(&shard.path)?;
        file.seek(SeekFrom::Start(shard.data_start + info.data_offsets.0 as u64)).at(&shard.path)?;
        Table::read(file, info.dtype, rows, width).at(&shard.path)
    }

    /// A layer's weights, with a row for each input and a column for each output. A vector is one column.
    pub fn matrix(&self, name: &str, inputs: usize, outputs: usize) -> Result<DMatrix<f32>> {
        Ok(self.table(name, outputs, inputs)?.columns(0..outputs))
    }
}
