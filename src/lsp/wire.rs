//! The protocol's framing: a `Content-Length` header, a blank line, and that many bytes.

use std::io::{self, BufRead, Read, Write};

/// The largest message that is read. A larger one is skipped.
const MESSAGE_BYTES: u64 = 512 << 20;
const HEADER_BYTES: u64 = 4096;

/// The body of the next message, or `None` at the end of the input. The body of a broken frame is empty.
pub(crate) fn read(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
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
    let found = match length {
        0..=MESSAGE_BYTES => input.take(length).read_to_end(&mut body)? as u64,
        _ => io::copy(&mut input.take(length), &mut io::sink())?,
    };
    Ok((found == length).then_some(body))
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
