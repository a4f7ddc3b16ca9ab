//! Finds the ONNX Runtime shared library, or fetches the pinned one.

use std::collections::BTreeMap;
use std::env::consts::{ARCH, DLL_PREFIX, DLL_SUFFIX, OS};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;

use crate::cache;
use crate::error::{AtPath, Error, Result};
use crate::progress::{Progress, Report};

#[derive(Deserialize)]
struct Manifest {
    version: String,
    platforms: BTreeMap<String, Platform>,
}

#[derive(Deserialize)]
struct Platform {
    wheel: String,
    member: String,
    sha256: String,
}

const TASK: &str = "Downloading ONNX Runtime";

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::Fetch { what: "ONNX Runtime".into(), cause: format!("{cause} (or name a copy in ORT_DYLIB_PATH)") }
}

/// The library's path: `ORT_DYLIB_PATH`, beside the executable, or in the cache, fetched if need be.
pub fn ensure(offline: bool, report: Report) -> Result<PathBuf> {
    if let Some(named) = std::env::var_os("ORT_DYLIB_PATH").filter(|named| !named.is_empty()) {
        let path = PathBuf::from(named);
        // A relative path would be looked up in whatever repository is open.
        return match path.is_absolute() && path.is_file() {
            true => Ok(path),
            false => Err(Error::Runtime(format!("ORT_DYLIB_PATH={} is not a file's absolute path", path.display()))),
        };
    }
    let name = format!("{DLL_PREFIX}onnxruntime{DLL_SUFFIX}");
    let beside = std::env::current_exe().and_then(fs::canonicalize).map(|exe| exe.with_file_name(&name));
    if let Some(beside) = beside.ok().filter(|path| path.is_file()) {
        return Ok(beside);
    }

    let manifest: Manifest = toml::from_str(include_str!("../../models/runtime.toml")).expect("a valid manifest");
    let platform = manifest.platforms.get(&format!("{OS}-{ARCH}"));
    let platform = platform.ok_or_else(|| failed(format!("there is no pinned build for {OS} on {ARCH}")))?;
    let folder = cache::folder()?.join(format!("onnxruntime-{}", manifest.version));
    let path = folder.join(name);
    let intact = || cache::sha256(&path).is_ok_and(|hash| hash == platform.sha256);
    if !intact() {
        if offline {
            return Err(cache::offline("ONNX Runtime"));
        }
        let _lock = cache::lock(&folder)?;
        if !intact() {
            fetch(&manifest.version, platform, &path, report)?;
        }
    }
    Ok(path)
}

fn fetch(version: &str, platform: &Platform, path: &Path, report: Report) -> Result<()> {
    report(Progress { task: TASK, done: 0, total: 1 });
    // Python imports from its working folder, so that must be empty and never the workspace.
    let scratch = tempfile::tempdir().at(&std::env::temp_dir())?;
    let python = if cfg!(windows) { "python" } else { "python3" };
    let output = Command::new(python)
        .args(["-m", "pip", "download", "--quiet", "--disable-pip-version-check", "--no-deps", "--only-binary=:all:"])
        .args(["--python-version=3.12", "--platform", &platform.wheel, &format!("onnxruntime=={version}")])
        .current_dir(scratch.path())
        .stdin(Stdio::null())
        .output()
        .map_err(|cause| failed(format!("it comes through pip, and `{python}` did not start: {cause}")))?;
    let wheel = fs::read_dir(scratch.path()).at(scratch.path())?.flatten().next().map(|entry| entry.path());
    let Some(wheel) = wheel.filter(|_| output.status.success()) else {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(failed(format!("pip said: {}", said.trim().lines().last().unwrap_or("nothing"))));
    };

    let mut archive = zip::ZipArchive::new(File::open(&wheel).at(&wheel)?).map_err(failed)?;
    for notice in ["LICENSE", "ThirdPartyNotices.txt"] {
        let mut member = archive.by_name(&format!("onnxruntime/{notice}")).map_err(failed)?;
        let target = path.with_file_name(notice);
        cache::write(&target, |file| std::io::copy(&mut member, file).at(&target))?;
    }
    let member = archive.by_name(&platform.member).map_err(failed)?;
    let total = member.size();
    cache::store(member, path, &platform.sha256, |done| report(Progress { task: TASK, done, total }))
}
