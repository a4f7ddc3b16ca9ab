//! Requests to the hub: through the user's proxy, with their token, and again after a failure that may pass.
//!
//! The hub's own crate, `hf-hub`, does not resume a body that is cut off, so this stands on `ureq` and `backon`.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use backon::{BlockingRetryable, ExponentialBuilder};
use ureq::http::{Response, StatusCode, header};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, Proxy};
use url::Url;

use super::environment;

/// In the order in which the HTTP client reads them.
const PROXY_VARIABLES: [&str; 6] = ["ALL_PROXY", "all_proxy", "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];
const MOST_REDIRECTS: usize = 10;
const RETRIES: usize = 5;
const FIRST_WAIT: Duration = Duration::from_millis(250);
/// A `Retry-After` beyond this is reported, and not waited for.
const LONGEST_WAIT: Duration = Duration::from_mins(5);

/// Why a request failed.
pub(super) struct Failure {
    pub cause: String,
    /// The least time to wait before asking again. `None` if that would not help.
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub fn lasting(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), retry_after: None }
    }

    pub fn passing(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), retry_after: Some(Duration::ZERO) }
    }

    fn of_status(response: &Response<Body>) -> Self {
        let status = response.status();
        match (status.as_u16(), retry_after(response)) {
            (401 | 403 | 404, _) => {
                Self::lasting(format!("{status}; check the name, and if it is gated, `hf auth login` or HF_TOKEN"))
            }
            (_, Some(wait)) if wait > LONGEST_WAIT => {
                Self::lasting(format!("{status}; the hub says to try again in {} minutes", wait.as_secs().div_ceil(60)))
            }
            (408 | 429 | 500.., wait) => Self { cause: status.to_string(), retry_after: wait.or(Some(Duration::ZERO)) },
            _ => Self::lasting(status),
        }
    }
}

/// A machine with no network fails at once; only a connection that broke is tried again.
impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, TimedOut, UnexpectedEof};
        let broke = |kind| [BrokenPipe, ConnectionAborted, ConnectionReset, TimedOut, UnexpectedEof].contains(&kind);
        match &error {
            ureq::Error::Timeout(_) => Self::passing(error),
            ureq::Error::Io(cause) if broke(cause.kind()) => Self::passing(error),
            _ => Self::lasting(error),
        }
    }
}

/// The header holds seconds, or a date.
fn retry_after(response: &Response<Body>) -> Option<Duration> {
    let value = text_of(response, header::RETRY_AFTER)?;
    let until = |date: SystemTime| date.duration_since(SystemTime::now()).unwrap_or_default();
    value.parse().map(Duration::from_secs).or_else(|_| httpdate::parse_http_date(value).map(until)).ok()
}

pub(super) fn text_of(response: &Response<Body>, name: header::HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

/// Runs `attempt` until it succeeds, fails for good or has used up its retries. `waiting` is told of each wait.
pub(super) fn retrying<T>(attempt: impl FnMut() -> Result<T, Failure>, waiting: impl Fn(&str)) -> Result<T, Failure> {
    attempt
        .retry(ExponentialBuilder::new().with_min_delay(FIRST_WAIT).with_max_times(RETRIES))
        .when(|failure| failure.retry_after.is_some())
        .notify(|failure, backoff| {
            waiting(&failure.cause);
            std::thread::sleep(failure.retry_after.unwrap_or_default().saturating_sub(backoff));
        })
        .call()
}

/// The variable that names the proxy. The HTTP client would pass over one that it cannot read, and connect directly.
fn proxy_variable() -> Result<Option<&'static str>, Failure> {
    let named = PROXY_VARIABLES.into_iter().find_map(|name| Some((name, environment::variable(name)?)));
    match named {
        // The value may hold a password, so it is not repeated.
        Some((name, value)) if Proxy::new(&value).is_err() => {
            Err(Failure::lasting(format!("{name} is not the URL of an HTTP or SOCKS proxy")))
        }
        named => Ok(named.map(|(name, _)| name)),
    }
}

fn agent() -> Agent {
    #[expect(deprecated, reason = "`ring` builds with only a C compiler")]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    Agent::config_builder()
        .tls_config(tls.build())
        .timeout_connect(Some(Duration::from_secs(20)))
        .timeout_per_read(Some(environment::stall()))
        .http_status_as_error(false)
        // `get` follows them, since the client would take another port of a host for that host.
        .max_redirects(0)
        .build()
        .new_agent()
}

/// Asks for a route of the hub from byte `from` on. The token goes to the hub's own origin, and to no other.
pub(super) fn get(route: &str, from: u64) -> Result<Response<Body>, Failure> {
    let (proxy, agent, mut token) = (proxy_variable()?, agent(), environment::token());
    let mut url = Url::parse(&format!("{}/{route}", environment::endpoint().trim_end_matches('/')))
        .map_err(|why| Failure::lasting(format!("HF_ENDPOINT is not a URL: {why}")))?;
    let hub = url.origin();
    for _ in 0..=MOST_REDIRECTS {
        let mut request = agent.get(url.as_str());
        let is_proxied = agent.config().proxy().zip(request.uri_ref()).is_some_and(|(by, to)| !by.is_no_proxy(to));
        if let Some(token) = token.as_ref().filter(|_| url.origin() == hub) {
            request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
        }
        if from > 0 {
            request = request.header(header::RANGE, format!("bytes={from}-"));
        }
        let response = request.call().map_err(|error| {
            let (failure, host) = (Failure::from(error), url.host_str().unwrap_or_default());
            let way = proxy.filter(|_| is_proxied).map(|name| format!(", through the proxy in {name}"));
            Failure { cause: format!("{host}{}: {}", way.unwrap_or_default(), failure.cause), ..failure }
        })?;
        match (response.status(), text_of(&response, header::LOCATION)) {
            (status, Some(next)) if status.is_redirection() => url = url.join(next).map_err(Failure::lasting)?,
            // A token that has expired must not shut the user out of a public model.
            (StatusCode::UNAUTHORIZED, _) if token.is_some() => token = None,
            (status, _) if status.is_success() || status == StatusCode::RANGE_NOT_SATISFIABLE => return Ok(response),
            _ => return Err(Failure::of_status(&response)),
        }
    }
    Err(Failure::lasting("too many redirects"))
}
