//! A body whose start may have been read already.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use bytes::{Bytes, BytesMut};
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;
use hyper::body::Incoming;

use super::LARGEST_OBJECT;

/// The body of a request or a reply: what is in memory, and then what is still to come.
#[derive(Debug, Default)]
pub struct Payload {
    read: Bytes,
    rest: Option<Incoming>,
    failure: Option<hyper::Error>,
}

impl Payload {
    /// Reads the body into memory. `None` if it breaks off or is larger than any object; it then plays back as it came.
    pub async fn gather(&mut self) -> Option<Bytes> {
        let mut read = BytesMut::from(std::mem::take(&mut self.read));
        while let Some(rest) = self.rest.as_mut().filter(|_| read.len() <= LARGEST_OBJECT) {
            match rest.frame().await {
                Some(Ok(frame)) => read.extend_from_slice(&frame.into_data().unwrap_or_default()),
                Some(Err(failure)) => (self.rest, self.failure) = (None, Some(failure)),
                None => self.rest = None,
            }
        }
        self.read = read.freeze();
        (self.rest.is_none() && self.failure.is_none()).then(|| self.read.clone())
    }

    /// Whether it broke off while it was gathered.
    pub fn broke_off(&self) -> bool {
        self.failure.is_some()
    }
}

impl From<Incoming> for Payload {
    fn from(body: Incoming) -> Self {
        Self { rest: Some(body), ..Self::default() }
    }
}

impl From<Vec<u8>> for Payload {
    fn from(body: Vec<u8>) -> Self {
        Self { read: body.into(), ..Self::default() }
    }
}

impl Body for Payload {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        if !self.read.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.read)))));
        }
        match &mut self.rest {
            Some(rest) => Pin::new(rest).poll_frame(cx),
            None => Poll::Ready(self.failure.take().map(Err)),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.read.is_empty() && self.failure.is_none() && self.rest.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        match (&self.rest, &self.failure) {
            (None, None) => SizeHint::with_exact(self.read.len() as u64),
            _ => SizeHint::default(),
        }
    }
}
