//! A file server that can misbehave, and an empty cache to go with it.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::tools::Toolbox;

#[derive(Clone)]
pub(super) enum Answer {
    Whole(Vec<u8>),
    /// Promises this many bytes, sends four, and hangs up.
    Cut(u64),
    /// Sends four of ten bytes, and goes silent.
    Stalled,
    Status(u16),
}

#[derive(Default)]
struct State {
    answers: HashMap<String, Answer>,
    requests: Vec<String>,
    stalled: Vec<TcpStream>,
}

pub(super) struct Mirror {
    pub url: String,
    pub cache: TempDir,
    state: Arc<Mutex<State>>,
}

pub(super) fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Mirror {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://user:hunter2@{}/", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|client| serve(client, &shared)));
        Self { url, cache: tempfile::Builder::new().prefix("caché ").tempdir().unwrap(), state }
    }

    pub fn toolbox(&self) -> Toolbox {
        super::toolbox_with(&[("KUBEFAULT_MIRROR", &self.url), ("KUBEFAULT_CACHE_DIR", &self.cache)]).unwrap()
    }

    pub fn answer(&self, path: &str, answer: Answer) {
        self.state.lock().unwrap().answers.insert(path.to_owned(), answer);
    }

    /// Serves `body` at `path`, and its digest at `checksums`.
    pub fn publish(&self, path: &str, checksums: &str, body: impl Into<Vec<u8>>) {
        let body = body.into();
        let list = format!("{}  {}\n", sha256(&body), path.rsplit('/').next().unwrap());
        self.answer(checksums, Answer::Whole(list.into()));
        self.answer(path, Answer::Whole(body));
    }

    pub fn publish_kubectl(&self) {
        self.publish(super::KUBECTL, &format!("{}.sha256", super::KUBECTL), "#!/bin/sh\n");
    }

    pub fn requests(&self) -> Vec<String> {
        self.state.lock().unwrap().requests.clone()
    }

    pub fn hang_up(&self) {
        self.state.lock().unwrap().stalled.clear();
    }
}

fn serve(mut client: TcpStream, state: &Mutex<State>) {
    let head: Vec<_> = BufReader::new(&client).lines().map_while(|line| line.ok().filter(|l| !l.is_empty())).collect();
    let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { return };
    let mut state = state.lock().unwrap();
    state.requests.push(path.to_owned());
    let answer = state.answers.get(path).cloned().unwrap_or(Answer::Status(404));
    let (status, length, body): (_, _, &[u8]) = match &answer {
        Answer::Whole(body) => (200, body.len() as u64, body),
        Answer::Cut(length) => (200, *length, b"part"),
        Answer::Stalled => (200, 10, b"part"),
        Answer::Status(status) => (*status, 0, b""),
    };
    let head = format!("HTTP/1.1 {status} X\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
    let _ = client.write_all(&[head.as_bytes(), body].concat());
    if matches!(answer, Answer::Stalled) {
        state.stalled.push(client);
    }
}
