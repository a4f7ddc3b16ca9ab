//! The exported model in the cache. One that is missing, damaged, out of date or of another format is rebuilt.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::Xxh3;

use super::Manifest;
use super::export::{self, Target};
use crate::base::{AtPath, Report, Result, Settings, cache};

/// Changes whenever the exported files do.
pub(crate) const FORMAT: u32 = 3;
/// Written last, so that an export that was cut short does not count.
const SEAL: &str = "seal";

/// The format, the checksum of every exported file, and the `version` of the checkpoint.
fn seal(folder: &Path, version: &str) -> Result<String> {
    let mut hash = Xxh3::new();
    for path in export::FILES.map(|name| folder.join(name)) {
        File::open(&path)
            .and_then(|file| std::io::copy(&mut std::io::BufReader::with_capacity(1 << 18, file), &mut hash))
            .at(&path)?;
    }
    Ok(format!("format {FORMAT}\nxxh3 {:032x}\n{version}", hash.digest128()))
}

/// The folder of the exported model, downloading and exporting it if need be.
pub(super) fn ensure(manifest: &Manifest, settings: &Settings, report: Report) -> Result<PathBuf> {
    let (home, version) = (manifest.folder()?, manifest.version()?);
    let target = Target { precision: settings.precision, gpu: settings.device.is_gpu() };
    let folder = home.join(format!("{:?}{}", target.precision, if target.gpu { "-gpu" } else { "" }).to_lowercase());
    let intact = || {
        fs::read_to_string(folder.join(SEAL)).is_ok_and(|old| seal(&folder, &version).is_ok_and(|found| found == old))
    };
    if !intact() {
        let _lock = cache::lock_reporting(&home, report)?;
        if !intact() {
            let checkpoint = manifest.checkpoint(settings.is_offline(), report)?;
            fs::create_dir_all(&folder).at(&folder)?;
            export::export(&checkpoint, &folder, target, report)?;
            cache::write_bytes(&folder.join(SEAL), seal(&folder, &version)?.as_bytes())?;
        }
    }
    Ok(folder)
}

/// Whether the model has been exported for any device.
pub(super) fn is_exported(manifest: &Manifest) -> bool {
    let exports = manifest.folder().into_iter().flat_map(fs::read_dir).flatten().flatten();
    exports.into_iter().any(|export| export.path().join(SEAL).exists())
}
