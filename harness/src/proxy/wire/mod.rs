//! The encodings of the Kubernetes API, as far as the proxy must read them.

mod payload;
pub mod protobuf;

use std::{
    borrow::Cow,
    io::{Read, Write},
};

use http::{HeaderMap, HeaderName, header};

pub use payload::Payload;

/// No object is larger: the apiserver takes 3 MiB, and adds some.
pub const LARGEST_OBJECT: usize = 8 << 20;

/// How a body is serialised.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Protobuf,
    Yaml,
    Other,
}

impl Format {
    /// The format that `Content-Type` names. With none, the apiserver assumes JSON.
    pub fn of(headers: &HeaderMap) -> Self {
        match text(headers, &header::CONTENT_TYPE).split(';').next().unwrap_or_default().trim() {
            media if media.is_empty() || media.ends_with("json") => Self::Json,
            media if media.ends_with("protobuf") => Self::Protobuf,
            media if media.ends_with("yaml") => Self::Yaml,
            _ => Self::Other,
        }
    }
}

/// A header's value; empty if it is missing or not ASCII.
pub fn text<'a>(headers: &'a HeaderMap, name: &HeaderName) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// Whether the body is compressed.
pub fn is_gzip(headers: &HeaderMap) -> bool {
    text(headers, &header::CONTENT_ENCODING) == "gzip"
}

/// A whole body, uncompressed. `None` if it is damaged or larger than any object.
pub fn plain<'a>(headers: &HeaderMap, body: &'a [u8]) -> Option<Cow<'a, [u8]>> {
    if !is_gzip(headers) {
        return Some(Cow::Borrowed(body));
    }
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(body).take(LARGEST_OBJECT as u64).read_to_end(&mut plain).ok()?;
    (plain.len() < LARGEST_OBJECT).then_some(Cow::Owned(plain))
}

/// Uncompresses a body piece by piece, in constant memory.
pub struct Inflater(Option<Box<flate2::write::MultiGzDecoder<Vec<u8>>>>);

impl Inflater {
    /// For the body that goes with `headers`, compressed or not.
    pub fn new(headers: &HeaderMap) -> Self {
        Self(is_gzip(headers).then(|| Box::new(flate2::write::MultiGzDecoder::new(Vec::new()))))
    }

    /// Hands the plain bytes of `chunk` to `take`. Damaged data yields nothing.
    pub fn feed(&mut self, mut chunk: &[u8], mut take: impl FnMut(&[u8])) {
        let Some(decoder) = &mut self.0 else { return take(chunk) };
        // One write yields at most the decoder's own small buffer.
        while let Ok(used @ 1..) = decoder.write(chunk) {
            chunk = &chunk[used..];
            if chunk.is_empty() && decoder.flush().is_err() {
                return;
            }
            take(decoder.get_ref());
            decoder.get_mut().clear();
        }
    }
}

/// Headers and a body as the apiserver would send them.
#[cfg(test)]
pub fn encoded(format: Format, gzip: bool, body: &[u8]) -> (HeaderMap, Vec<u8>) {
    let media = if format == Format::Json { "application/json" } else { "application/vnd.kubernetes.protobuf" };
    let mut headers = HeaderMap::from_iter([(header::CONTENT_TYPE, media.parse().unwrap())]);
    if !gzip {
        return (headers, body.to_vec());
    }
    headers.insert(header::CONTENT_ENCODING, "gzip".parse().unwrap());
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(body).unwrap();
    (headers, encoder.finish().unwrap())
}
