//! Downloads one file. What has arrived is kept beside it, so that a later attempt or a later run goes on from there.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use ureq::http::{StatusCode, header};

use super::Pinned;
use super::client::{self, Failure};
use crate::base::{Progress, Report, cache};

fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |found| found.len())
}

/// Downloads `file` from `route` to `path`, and gives its SHA-256.
pub(super) fn download(file: &Pinned, route: &str, path: &Path, report: Report) -> Result<String, Failure> {
    let partial = path.with_added_extension("part");
    if file.sha256.is_none() {
        // With no hash to check, the start of another revision's file could not be told from this one's.
        fs::remove_file(&partial).ok();
    }
    let task = format!("Downloading {}", file.name);
    let attempt = || {
        let earlier = length(&partial);
        let mut most = earlier;
        // A connection that brought something new is not counted as a failed attempt.
        while let Err(failure) = append_rest(file, route, &partial, &task, report) {
            if failure.retry_after.is_none() || length(&partial) <= most {
                return Err(failure);
            }
            most = length(&partial);
        }
        let found = cache::sha256(&partial).map_err(Failure::lasting)?;
        if let Some(expected) = file.sha256.as_ref().filter(|&expected| *expected != found) {
            fs::remove_file(&partial).ok();
            // What an earlier attempt left may be what was wrong.
            let retry_after = (earlier > 0).then(Default::default);
            return Err(Failure { cause: format!("its SHA-256 is {found}, not {expected}"), retry_after });
        }
        fs::rename(&partial, path).map_err(Failure::lasting)?;
        Ok(found)
    };
    let waiting = |cause: &str| {
        let (task, done) = (&format!("Waiting to try {} again: {cause}", file.name), length(&partial));
        report(Progress { task, done, total: file.bytes.unwrap_or(done + 1) });
    };
    client::retrying(attempt, waiting)
}

/// Adds what `partial` lacks, over one connection.
fn append_rest(file: &Pinned, route: &str, partial: &Path, task: &str, report: Report) -> Result<(), Failure> {
    let kept = length(partial);
    report(Progress { task, done: kept, total: file.bytes.unwrap_or(kept + 1) });
    let response = client::get(route, kept)?;
    let range = client::text_of(&response, header::CONTENT_RANGE).unwrap_or_default();
    let mut done = match response.status() {
        StatusCode::RANGE_NOT_SATISFIABLE if kept > 0 => return Ok(()),
        StatusCode::PARTIAL_CONTENT if range.starts_with(&format!("bytes {kept}-")) => kept,
        // A server need not heed the range.
        StatusCode::OK => 0,
        status => return Err(Failure::lasting(format!("{status} for the range `{range}`, which was not asked for"))),
    };
    let total = file.bytes.or(response.body().content_length().map(|rest| done + rest));
    let unwritable = |cause| Failure::lasting(format!("{}: {cause}", partial.display()));
    let mut sink = File::options().create(true).append(true).open(partial).map_err(unwritable)?;
    sink.set_len(done).map_err(unwritable)?;
    // One byte too many is enough to fail the hash, however much more is sent.
    let mut body =
        response.into_body().into_reader().take(total.map_or(u64::MAX, |all| (all + 1).saturating_sub(done)));
    let mut block = vec![0; 1 << 18];
    while let count @ 1.. = body.read(&mut block).map_err(Failure::passing)? {
        std::io::Write::write_all(&mut sink, &block[..count]).map_err(unwritable)?;
        done += count as u64;
        report(Progress { task, done, total: total.unwrap_or(done + 1) });
    }
    match total.filter(|&total| done < total) {
        Some(total) => Err(Failure::passing(format!("it ended after {done} of {total} bytes"))),
        None => Ok(()),
    }
}
