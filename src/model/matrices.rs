//! The safetensors files in which we keep the matrices that we train.

use std::borrow::Cow;
use std::path::Path;

use half::f16;
use nalgebra::DMatrix;
use safetensors::tensor::{Dtype, SafeTensors, TensorView};

use crate::base::error::bad_model;
use crate::base::{AtPath, Error, Result, cache};

/// Stored in each file, and raised whenever the meaning of a matrix changes.
const FORMAT: &str = "1";

/// A file of named matrices, with text notes.
pub(crate) struct Matrices {
    /// What errors call it.
    name: String,
    bytes: Cow<'static, [u8]>,
}

impl Matrices {
    pub fn shipped(bytes: &'static [u8]) -> Result<Self> {
        Self { name: "the shipped weights".into(), bytes: bytes.into() }.checked()
    }

    pub fn read(path: &Path) -> Result<Self> {
        Self { name: path.display().to_string(), bytes: std::fs::read(path).at(path)?.into() }.checked()
    }

    fn checked(self) -> Result<Self> {
        match self.note("format")? {
            format if format == FORMAT => Ok(self),
            format => Err(self.fault(format!("these weights are of format {format}, not {FORMAT}"))),
        }
    }

    pub fn fault(&self, why: impl std::fmt::Display) -> Error {
        Error::Model(format!("{}: {why}", self.name))
    }

    pub fn note(&self, key: &str) -> Result<String> {
        let (_, header) = SafeTensors::read_metadata(&self.bytes).map_err(|why| self.fault(why))?;
        let note = header.metadata().as_ref().and_then(|notes| notes.get(key)).cloned();
        note.ok_or_else(|| self.fault(format!("it names no {key}, so attune did not write it")))
    }

    fn tensors(&self) -> Result<SafeTensors<'_>> {
        SafeTensors::deserialize(&self.bytes).map_err(|why| self.fault(why))
    }

    pub fn get(&self, name: &str) -> Result<DMatrix<f32>> {
        let tensor = self.tensors()?.tensor(name).map_err(|why| self.fault(why))?;
        let bytes = tensor.data();
        match (tensor.shape(), tensor.dtype()) {
            (&[columns, rows], Dtype::F16) => {
                let values = bytes.as_chunks().0.iter().map(|&bytes| f16::from_le_bytes(bytes).to_f32());
                Ok(DMatrix::from_iterator(rows, columns, values))
            }
            (&[columns, rows], Dtype::F32) => {
                Ok(DMatrix::from_iterator(rows, columns, bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes)))
            }
            _ => Err(self.fault(format!("`{name}` is not a matrix of floats"))),
        }
    }

    /// The matrices that were saved as [`Self::numbered`].
    pub fn list(&self, name: &str) -> Result<Vec<DMatrix<f32>>> {
        let count = self.tensors()?.names().iter().filter(|found| found.starts_with(&format!("{name}."))).count();
        (0..count).map(|index| self.get(&format!("{name}.{index}"))).collect()
    }

    pub fn numbered<'a>(name: &'a str, list: &'a [DMatrix<f32>]) -> impl Iterator<Item = (String, &'a DMatrix<f32>)> {
        list.iter().enumerate().map(move |(index, matrix)| (format!("{name}.{index}"), matrix))
    }

    /// Writes a file whole or not at all: in float32 if `exact`, and otherwise in float16.
    pub fn save<'a>(
        path: &Path,
        matrices: impl Iterator<Item = (String, &'a DMatrix<f32>)>,
        exact: bool,
        notes: &[(&str, String)],
    ) -> Result<()> {
        let bytes = |matrix: &DMatrix<f32>| match exact {
            true => matrix.iter().flat_map(|value| value.to_le_bytes()).collect(),
            false => matrix.iter().flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect(),
        };
        let all: Vec<(String, _, Vec<u8>)> =
            matrices.map(|(name, matrix)| (name, matrix.shape(), bytes(matrix))).collect();
        let kind = if exact { Dtype::F32 } else { Dtype::F16 };
        let views = all.iter().map(|(name, (rows, columns), bytes)| {
            (name, TensorView::new(kind, vec![*columns, *rows], bytes).expect("the shape is the matrix's"))
        });
        let notes = notes.iter().cloned().chain([("format", FORMAT.into())]).map(|(key, note)| (key.into(), note));
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder).at(folder)?;
        }
        let mut file = safetensors::serialize(views, Some(notes.collect())).map_err(bad_model)?;
        // The library writes the notes in any order, and the same training must give the same bytes.
        let (length, _) = SafeTensors::read_metadata(&file).map_err(bad_model)?;
        let header = &mut file[size_of::<u64>()..][..length];
        let mut sorted: serde_json::Value = serde_json::from_slice(header).map_err(bad_model)?;
        sorted.sort_all_objects();
        serde_json::to_writer(header, &sorted).map_err(bad_model)?;
        cache::write_bytes(path, &file)
    }
}
