//! Asks the Hugging Face hub for a repository's revision, and downloads its files.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use ureq::tls::{RootCerts, TlsConfig};

use crate::cache;
use crate::error::{Error, Result};
use crate::progress::{Progress, Report};

/// How long a download may deliver nothing.
const STALL: Duration = Duration::from_secs(120);

/// A file of a repository, with its size and hash once they are known.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Pinned {
    pub name: String,
    pub bytes: Option<u64>,
    pub sha256: Option<String>,
}

fn get(route: &str) -> Result<ureq::Body> {
    let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
    let url = format!("{}/{route}", hub.trim_end_matches('/'));
    #[expect(deprecated, reason = "`ring` builds with only a C compiler")]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .timeout_connect(Some(Duration::from_secs(20)))
        .timeout_per_read(Some(STALL));
    let mut request = config.build().new_agent().get(&url);
    if let Ok(token) = std::env::var("HF_TOKEN") {
        // The client leaves this header out when it follows a redirect.
        request = request.header("Authorization", format!("Bearer {}", token.trim()));
    }
    let explained = |error: ureq::Error| match error {
        ureq::Error::StatusCode(401 | 403 | 404) => format!("{error}; check the name, and HF_TOKEN if it is gated"),
        _ => error.to_string(),
    };
    Ok(request.call().map_err(|error| Error::Fetch { what: url, cause: explained(error) })?.into_body())
}

/// The commit that a repository's `reference` is at, and its files.
pub(super) fn describe(repository: &str, reference: &str) -> Result<(String, Vec<Pinned>)> {
    #[derive(Deserialize)]
    struct Described {
        sha: String,
        siblings: Vec<Sibling>,
    }
    #[derive(Deserialize)]
    struct Sibling {
        rfilename: String,
        size: Option<u64>,
        lfs: Option<Large>,
    }
    #[derive(Deserialize)]
    struct Large {
        sha256: String,
    }
    let described = get(&format!("api/models/{repository}/revision/{reference}?blobs=true"))?.read_json();
    let Described { sha, siblings } =
        described.map_err(|why| Error::Fetch { what: repository.into(), cause: why.to_string() })?;
    let pinned =
        |file: Sibling| Pinned { name: file.rfilename, bytes: file.size, sha256: file.lfs.map(|lfs| lfs.sha256) };
    Ok((sha, siblings.into_iter().map(pinned).collect()))
}

impl Pinned {
    /// Where it is kept in `folder`.
    pub fn path(&self, folder: &Path) -> std::path::PathBuf {
        folder.join(self.name.replace('/', "-"))
    }

    pub fn is_in(&self, folder: &Path) -> bool {
        self.sha256.is_some() && cache::sha256(&self.path(folder)).ok() == self.sha256
    }

    /// Downloads it into `folder`, and notes its hash.
    pub fn download(&mut self, repository: &str, revision: &str, folder: &Path, report: Report) -> Result<()> {
        let task = &format!("Downloading {}", self.name);
        report(Progress { task, done: 0, total: self.bytes.unwrap_or(1) });
        let body = get(&format!("{repository}/resolve/{revision}/{}", self.name))?;
        let total = self.bytes.or(body.content_length());
        let received = |done| report(Progress { task, done, total: total.unwrap_or(done + 1) });
        let body = std::io::Read::take(body.into_reader(), total.map_or(u64::MAX, |total| total + 1));
        self.sha256 = Some(cache::store(body, &self.path(folder), self.sha256.as_deref(), received)?);
        Ok(())
    }
}
