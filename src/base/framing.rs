//! The protocol's framing: a `Content-Length` header, a blank line, and that many bytes.

use std::io::{self, BufRead, Read, Write};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::limits::MESSAGE_BYTES;
use crate::base::text;

const HEADER_BYTES: u64 = 4096;

/// A message's body. That of a broken frame is empty.
pub(crate) struct Frame {
    pub body: Vec<u8>,
    /// Whether it was past the limit, so that only its start was kept.
    pub is_too_large: bool,
}

/// The body of the next message, or `None` at the end of the input.
pub(crate) fn read(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    Ok(read_frame(input)?.map(|frame| frame.body))
}

pub(crate) fn read_frame(input: &mut impl BufRead) -> io::Result<Option<Frame>> {
    let (mut length, mut begun) = (None, false);
    loop {
        let mut line = Vec::new();
        if input.take(HEADER_BYTES).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        let line = String::from_utf8_lossy(&line).to_lowercase();
        match line.trim() {
            "" if begun => break,
            "" => {}
            // What is left of a broken message may stand before the next header.
            header => {
                (length, begun) =
                    (header.rsplit_once("content-length:").map_or(length, |(_, value)| value.trim().parse().ok()), true)
            }
        }
    }
    let (length, mut body) = (length.unwrap_or(0), Vec::new());
    let is_too_large = length > MESSAGE_BYTES;
    let kept = input.take(if is_too_large { HEADER_BYTES } else { length }).read_to_end(&mut body)? as u64;
    let skipped = io::copy(&mut input.take(length - kept), &mut io::sink())?;
    Ok((kept + skipped == length).then_some(Frame { body, is_too_large }))
}

/// A message as JSON. Editors can hold half a surrogate pair or a stray byte, and to drop an edit with one would
/// leave us with the wrong text from then on. So each becomes a mark of the same length.
pub(crate) fn decode(body: &[u8]) -> serde_json::Result<serde_json::Value> {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r"(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\."));
    serde_json::from_slice(body).or_else(|_| {
        let text: String =
            body.utf8_chunks().map(|chunk| chunk.valid().to_owned() + &"?".repeat(chunk.invalid().len())).collect();
        let mend = |escape: &Captures| if escape.get(1).is_some() { "\u{fffd}" } else { &escape[0] }.to_owned();
        serde_json::from_str(&ESCAPE.replace_all(&text, mend))
    })
}

pub(crate) fn write(output: &mut impl Write, message: &impl serde::Serialize) -> io::Result<()> {
    let body = serde_json::to_string(message)?;
    output.write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
    output.flush()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_is_not_unicode_keeps_its_length() {
        let body = [br#""\ud83d\ude00 \\ud83d \ud83d "#, &b"caf\xe9\""[..]].concat();
        assert_eq!(decode(&body).unwrap(), "😀 \\ud83d \u{fffd} caf?");
    }

    #[test]
    fn a_good_message_is_found_after_any_garbage() {
        let pieces: [&[u8]; 7] = [
            b"\r\n",
            b"\n",
            b"Content-Length: x\r\n",
            b"Content-Length: -1\r\n",
            b"\xff\x00",
            b"{\"a\":",
            b"Content-Type: a\r\n",
        ];
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let mut input: Vec<u8> =
                (0..random.usize(..8)).flat_map(|_| pieces[random.usize(..pieces.len())]).copied().collect();
            write(&mut input, &"é").unwrap();
            let mut input = &input[..];
            let bodies: Vec<Vec<u8>> =
                std::iter::from_fn(|| read(&mut input).unwrap()).filter(|body| !body.is_empty()).collect();
            assert_eq!(bodies, ["\"é\"".as_bytes()]);
        }
    }
}
