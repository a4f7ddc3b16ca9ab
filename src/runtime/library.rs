//! Finds the shared libraries of ONNX Runtime and its providers, or fetches the pinned ones.

use std::collections::BTreeMap;
use std::env::consts::{ARCH, DLL_PREFIX, DLL_SUFFIX, OS};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;

use crate::base::{AtPath, Device, Error, Progress, Report, Result, cache};

/// The libraries for one device.
#[derive(Deserialize)]
pub(super) struct Package {
    title: String,
    package: String,
    version: String,
    platforms: BTreeMap<String, Platform>,
}

#[derive(Deserialize)]
struct Platform {
    wheel: String,
    /// Each one's path in the wheel, and its SHA-256.
    libraries: Vec<(String, String)>,
}

/// What a library is called once it is out of its wheel: its name without a version.
fn file_name(member: &str) -> String {
    let name = member.rsplit('/').next().unwrap_or(member);
    format!("{}{DLL_SUFFIX}", name.split('.').next().unwrap_or(name))
}

/// The library of that name beside the executable, where our packages have theirs.
pub(super) fn beside(stem: &str) -> Option<PathBuf> {
    let program = std::env::current_exe().and_then(fs::canonicalize).ok()?;
    Some(program.with_file_name(format!("{DLL_PREFIX}{stem}{DLL_SUFFIX}"))).filter(|path| path.is_file())
}

/// The library that `ORT_DYLIB_PATH` names.
pub(super) fn named() -> Result<Option<PathBuf>> {
    match std::env::var_os("ORT_DYLIB_PATH").filter(|named| !named.is_empty()).map(PathBuf::from) {
        // A relative path would be looked up in whatever repository is open.
        Some(path) if !(path.is_absolute() && path.is_file()) => {
            Err(Error::Runtime(format!("ORT_DYLIB_PATH={} is not a file's absolute path", path.display())))
        }
        named => Ok(named),
    }
}

/// The runtime's path: `ORT_DYLIB_PATH`, beside the executable, or in the cache, fetched if need be.
pub fn ensure(offline: bool, report: Report) -> Result<PathBuf> {
    named()?.or_else(|| beside("onnxruntime")).map_or_else(|| Package::of(Device::Cpu).ensure(offline, report), Ok)
}

impl Package {
    pub fn of(device: Device) -> Self {
        let mut all: BTreeMap<String, Self> =
            toml::from_str(include_str!("../../models/runtime.toml")).expect("a valid manifest");
        all.remove(&device.to_string()).expect("every device but `auto` has a package")
    }

    fn failed(&self, cause: impl std::fmt::Display) -> Error {
        let advice = if self.package.contains("-ep-") { "" } else { " (or name a copy in ORT_DYLIB_PATH)" };
        Error::Fetch { what: self.title.clone(), cause: format!("{cause}{advice}") }
    }

    fn folder(&self) -> Result<PathBuf> {
        Ok(cache::folder()?.join(format!("{}-{}", self.package, self.version)))
    }

    /// The path of its main library in the cache, fetched if need be.
    pub fn ensure(&self, offline: bool, report: Report) -> Result<PathBuf> {
        let platform = self.platforms.get(&format!("{OS}-{ARCH}"));
        let platform = platform.ok_or_else(|| self.failed(format!("there is no pinned build for {OS} on {ARCH}")))?;
        let folder = self.folder()?;
        let is_intact = |(member, sha256): &(String, String)| {
            cache::sha256(&folder.join(file_name(member))).is_ok_and(|hash| hash == *sha256)
        };
        if !platform.libraries.iter().all(is_intact) {
            if offline {
                return Err(cache::offline(&self.title));
            }
            let _lock = cache::lock_reporting(&folder, report)?;
            if !platform.libraries.iter().all(is_intact) {
                self.fetch(platform, &folder, report)?;
            }
        }
        Ok(folder.join(file_name(&platform.libraries[0].0)))
    }

    fn fetch(&self, platform: &Platform, folder: &Path, report: Report) -> Result<()> {
        let task = &format!("Downloading {}", self.title);
        report(Progress { task, done: 0, total: 1 });
        // Python imports from its working folder, so that must be empty and never the workspace.
        let scratch = tempfile::tempdir().at(&std::env::temp_dir())?;
        let python = if cfg!(windows) { "python" } else { "python3" };
        let output = Command::new(python)
            .args(["-m", "pip", "download", "--quiet", "--disable-pip-version-check", "--no-deps"])
            .args(["--only-binary=:all:", "--python-version=3.12", "--platform", &platform.wheel])
            .arg(format!("{}=={}", self.package, self.version))
            .current_dir(scratch.path())
            .stdin(Stdio::null())
            .output()
            .map_err(|cause| self.failed(format!("it comes through pip, and `{python}` did not start: {cause}")))?;
        let wheel = fs::read_dir(scratch.path()).at(scratch.path())?.flatten().next().map(|entry| entry.path());
        let Some(wheel) = wheel.filter(|_| output.status.success()) else {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(self.failed(format!("pip said: {}", said.trim().lines().last().unwrap_or("nothing"))));
        };

        let mut archive = zip::ZipArchive::new(File::open(&wheel).at(&wheel)?).map_err(|why| self.failed(why))?;
        for index in 0..archive.len() {
            let mut member = archive.by_index(index).map_err(|why| self.failed(why))?;
            let (name, total) = (member.name().map_err(|why| self.failed(why))?.into_owned(), member.size());
            if let Some((_, sha256)) = platform.libraries.iter().find(|library| library.0 == name) {
                let received = |done| report(Progress { task, done, total });
                cache::store(member, &folder.join(file_name(&name)), Some(sha256), received)?;
            } else if let Some(notice) = ["LICENSE", "ThirdPartyNotices.txt"].iter().find(|end| name.ends_with(*end)) {
                let target = folder.join(notice);
                cache::write(&target, |file| std::io::copy(&mut member, file).at(&target))?;
            }
        }
        Ok(())
    }
}
