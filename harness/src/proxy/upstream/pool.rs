//! Connections to the apiserver under one identity.

use std::{
    pin::Pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use http::{Request, Response, Uri, Version, header};
use hyper::{
    body::Incoming,
    client::conn::{http1, http2},
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

use super::dialer::{DialError, Dialer, Identity};
use crate::proxy::{sync::lock, tls, wire::Payload};

/// What an apiserver allows by default. A request beyond its limit would queue behind open watches.
const STREAMS_PER_CONNECTION: usize = 100;

/// How often a request is offered to another connection when one turns out to have closed before taking it.
const ATTEMPTS: usize = 3;

/// How far the server may run ahead of the client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Far enough for full speed.
    Wide,
    /// Hardly at all, so that the server feels a slow reader at once.
    Narrow,
}

impl Lane {
    fn window(self) -> u32 {
        match self {
            Self::Wide => 512 << 10,
            Self::Narrow => 32 << 10,
        }
    }
}

/// Why a request got no reply.
#[derive(Debug, thiserror::Error)]
pub enum SendError {
    #[error(transparent)]
    Dial(#[from] DialError),
    #[error("the apiserver did not answer: {0}")]
    Http(#[from] hyper::Error),
    #[error("the request's target is not a path")]
    Target,
}

/// A place on a connection. Keep it until the reply has been read.
#[derive(Clone, Debug, Default)]
pub struct StreamSlot(Arc<()>);

#[derive(Clone)]
struct Connection {
    lane: Lane,
    sender: http2::SendRequest<Payload>,
    slot: StreamSlot,
    /// How many streams it may have.
    capacity: Arc<AtomicUsize>,
}

/// Shares HTTP/2 connections among requests, and opens more as they fill.
pub struct Pool {
    dialer: Arc<Dialer>,
    identity: Identity,
    host: Option<http::uri::Authority>,
    connections: Mutex<Vec<Connection>>,
    /// Held while dialling, so that a burst of requests shares the new connection.
    dialling: tokio::sync::Mutex<()>,
}

impl Pool {
    /// An empty pool.
    pub fn new(dialer: Arc<Dialer>, identity: Identity) -> Self {
        let host = dialer.endpoint().url().parse::<Uri>().ok().and_then(|uri| uri.into_parts().authority);
        Self { dialer, identity, host, connections: Mutex::default(), dialling: tokio::sync::Mutex::default() }
    }

    /// Sends a request, at most once.
    pub async fn send(
        &self,
        request: Request<Payload>,
        lane: Lane,
    ) -> Result<(Response<Payload>, StreamSlot), SendError> {
        let mut request = self.addressed(request)?;
        if request.headers().contains_key(header::UPGRADE) {
            let stream = Box::pin(self.dialer.dial(&self.identity, true)).await?;
            return Box::pin(self.send_alone(stream, request)).await;
        }
        let mut attempts = 1;
        loop {
            let mut connection = match self.vacant(lane) {
                Some(connection) => connection,
                None => match Box::pin(self.connect(lane)).await? {
                    Ok(connection) => connection,
                    Err(http1) => return Box::pin(self.send_alone(*http1, request)).await,
                },
            };
            match connection.sender.try_send_request(request).await {
                Ok(reply) => return Ok((reply.map(Payload::from), connection.slot)),
                Err(mut error) => match error.take_message() {
                    Some(unsent) if attempts < ATTEMPTS => (request, attempts) = (unsent, attempts + 1),
                    _ => return Err(error.into_error().into()),
                },
            }
        }
    }

    fn addressed(&self, request: Request<Payload>) -> Result<Request<Payload>, SendError> {
        let (mut head, body) = request.into_parts();
        let mut target = head.uri.into_parts();
        (target.scheme, target.authority) = (Some(http::uri::Scheme::HTTPS), self.host.clone());
        head.uri = Uri::from_parts(target).map_err(|_| SendError::Target)?;
        head.version = Version::HTTP_2;
        head.headers.remove(header::HOST);
        head.headers.remove(header::EXPECT);
        if let Some(authorization) = &self.identity.authorization {
            head.headers.insert(header::AUTHORIZATION, authorization.clone());
        }
        Ok(Request::from_parts(head, body))
    }

    fn vacant(&self, lane: Lane) -> Option<Connection> {
        let mut connections = lock(&self.connections);
        connections.retain(|connection| !connection.sender.is_closed());
        let has_room = |connection: &&Connection| {
            let streams = Arc::strong_count(&connection.slot.0) - 1;
            connection.lane == lane && streams < connection.capacity.load(Ordering::Relaxed)
        };
        connections.iter().find(has_room).cloned()
    }

    /// A connection with room, or else a stream to a server that does not speak HTTP/2.
    async fn connect(&self, lane: Lane) -> Result<Result<Connection, Box<TlsStream<TcpStream>>>, SendError> {
        let _turn = self.dialling.lock().await;
        if let Some(connection) = self.vacant(lane) {
            return Ok(Ok(connection));
        }
        let stream = self.dialer.dial(&self.identity, false).await?;
        if stream.get_ref().1.alpn_protocol() != Some(tls::HTTP2) {
            return Ok(Err(Box::new(stream)));
        }
        let (sender, mut driver) = http2::Builder::new(TokioExecutor::new())
            .initial_stream_window_size(lane.window())
            // Room for every stream's window, so that one that is not read cannot starve the others.
            .initial_connection_window_size(lane.window() * STREAMS_PER_CONNECTION as u32)
            .max_frame_size(lane.window() / 2)
            .max_header_list_size(tls::LARGEST_HEADERS)
            .handshake(TokioIo::new(stream))
            .await?;
        let capacity = Arc::new(AtomicUsize::new(STREAMS_PER_CONNECTION));
        let (dialer, allowed) = (self.dialer.clone(), capacity.clone());
        let driver = std::future::poll_fn(move |cx| {
            allowed.store(driver.current_max_send_streams().min(STREAMS_PER_CONNECTION), Ordering::Relaxed);
            Pin::new(&mut driver).poll(cx)
        });
        tokio::spawn(async move {
            // Its requests get the error. It also ends once the pool and the replies are dropped.
            let _ = driver.await;
            dialer.suspect();
        });
        let connection = Connection { lane, sender, slot: StreamSlot::default(), capacity };
        lock(&self.connections).push(connection.clone());
        Ok(Ok(connection))
    }

    /// Sends over an HTTP/1.1 connection that serves nothing else.
    async fn send_alone(
        &self,
        stream: TlsStream<TcpStream>,
        mut request: Request<Payload>,
    ) -> Result<(Response<Payload>, StreamSlot), SendError> {
        let host = self.host.as_ref().and_then(|host| host.as_str().parse().ok()).ok_or(SendError::Target)?;
        request.headers_mut().insert(header::HOST, host);
        *request.uri_mut() = request.uri().path_and_query().cloned().ok_or(SendError::Target)?.into();
        *request.version_mut() = Version::HTTP_11;
        let (mut sender, driver) = http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(driver.with_upgrades());
        let reply: Response<Incoming> = sender.send_request(request).await?;
        Ok((reply.map(Payload::from), StreamSlot::default()))
    }
}
