//! The pinned models in `models/`, and downloading their files.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use ureq::tls::{RootCerts, TlsConfig};

use crate::cache;
use crate::error::{Error, Result};
use crate::progress::{Progress, Report};

/// Each preset's manifest and fitted weights.
const PRESETS: [(&str, &[u8]); 1] = [(
    include_str!("../../models/smollm2-135m/manifest.toml"),
    include_bytes!("../../models/smollm2-135m/fitted.safetensors"),
)];

/// How long a download may deliver nothing.
const STALL: Duration = Duration::from_secs(120);

/// Where a model comes from.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// The preset's name.
    pub name: String,
    /// Its name on the Hugging Face hub.
    pub repository: String,
    /// The commit that is used.
    pub revision: String,
    /// The licence of its weights.
    pub licence: String,
    files: Vec<Pinned>,
    /// A folder of the user's that holds the files, so that nothing is downloaded.
    #[serde(skip)]
    local: Option<PathBuf>,
    #[serde(skip)]
    pub(super) fitted: &'static [u8],
}

#[derive(Debug, Clone, Deserialize)]
struct Pinned {
    name: String,
    bytes: u64,
    sha256: String,
}

impl Manifest {
    /// The preset whose gate serves a model that has none of its own.
    pub(super) fn fallback_weights() -> &'static [u8] {
        PRESETS[0].1
    }

    /// The manifest for a `model` setting that names a transformer.
    pub fn find(model: &str) -> Result<Self> {
        let parse = |(text, fitted)| Self { fitted, ..toml::from_str(text).expect("a valid manifest") };
        let presets = PRESETS.map(parse);
        if crate::settings::is_absolute_folder(model) {
            return Ok(Self { local: Some(model.into()), ..presets[0].clone() });
        }
        let named =
            |preset: &&Self| [&preset.name, &preset.repository].iter().any(|name| name.eq_ignore_ascii_case(model));
        presets.iter().find(named).cloned().ok_or_else(|| {
            let names = presets.each_ref().map(|preset| preset.name.as_str()).join("`, `");
            Error::Setting(format!("expected `{names}`, `gru`, or the absolute path of a folder with a model's files"))
        })
    }

    /// This model's place in the cache.
    pub fn folder(&self) -> Result<PathBuf> {
        Ok(cache::folder()?.join(format!("{}-{}", self.name, &self.revision[..8])))
    }

    /// A folder in which every file has its pinned hash, downloading what is missing. Hold the lock on [`Self::folder`].
    pub(super) fn checkpoint(&self, offline: bool, report: Report) -> Result<PathBuf> {
        let folder = self.local.clone().map_or_else(|| self.folder(), Ok)?;
        for file in &self.files {
            let path = folder.join(&file.name);
            match cache::sha256(&path) {
                Ok(hash) if hash == file.sha256 => {}
                found if self.local.is_some() => {
                    found?;
                    return Err(Error::Model(format!(
                        "{} is damaged, or is not {}'s",
                        path.display(),
                        self.repository
                    )));
                }
                _ if offline => return Err(cache::offline(&self.repository)),
                _ => self.download(file, &path, report)?,
            }
        }
        Ok(folder)
    }

    fn download(&self, file: &Pinned, path: &Path, report: Report) -> Result<()> {
        let task = format!("Downloading {}", file.name);
        let received = |done| report(Progress { task: &task, done, total: file.bytes });
        received(0);
        let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
        let url = format!("{}/{}/resolve/{}/{}", hub.trim_end_matches('/'), self.repository, self.revision, file.name);
        #[expect(
            deprecated,
            reason = "`ring` builds with only a C compiler, and what we fetch is public and pinned by hash"
        )]
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .timeout_connect(Some(Duration::from_secs(20)))
            .timeout_per_read(Some(STALL));
        let response = config.build().new_agent().get(&url).call();
        let response = response.map_err(|cause| Error::Fetch { what: url, cause: cause.to_string() })?;
        cache::store(
            std::io::Read::take(response.into_body().into_reader(), file.bytes + 1),
            path,
            &file.sha256,
            received,
        )
    }
}
