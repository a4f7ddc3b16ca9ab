//! The exported model in the cache. One that is missing, damaged or of another format is rebuilt.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::Xxh3;

use super::{Manifest, export};
use crate::cache;
use crate::error::{AtPath, Result};
use crate::progress::Report;
use crate::settings::Settings;

/// Changes whenever the exported files do.
pub(crate) const FORMAT: u32 = 2;
/// Written last, so that an export that was cut short does not count.
const SEAL: &str = "seal";

/// The format and the checksum of every exported file.
fn seal(folder: &Path) -> Result<String> {
    let mut hash = Xxh3::new();
    for path in export::FILES.map(|name| folder.join(name)) {
        File::open(&path)
            .and_then(|file| std::io::copy(&mut std::io::BufReader::with_capacity(1 << 18, file), &mut hash))
            .at(&path)?;
    }
    Ok(format!("format {FORMAT}\nxxh3 {:032x}\n", hash.digest128()))
}

/// The folder of the exported model, downloading and exporting it if need be.
pub(super) fn ensure(manifest: &Manifest, settings: &Settings, report: Report) -> Result<PathBuf> {
    let home = manifest.folder()?;
    let folder = home.join(format!("{:?}", settings.precision).to_lowercase());
    let intact =
        || fs::read_to_string(folder.join(SEAL)).is_ok_and(|stored| seal(&folder).is_ok_and(|found| found == stored));
    if !intact() {
        let _lock = cache::lock(&home)?;
        if !intact() {
            let checkpoint = manifest.checkpoint(settings.is_offline(), report)?;
            fs::create_dir_all(&folder).at(&folder)?;
            export::export(&checkpoint, &folder, settings.precision, report)?;
            cache::write_bytes(&folder.join(SEAL), seal(&folder)?.as_bytes())?;
        }
    }
    Ok(folder)
}
