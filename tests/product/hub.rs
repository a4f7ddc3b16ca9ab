//! A model hub and a SOCKS proxy on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::editor::files_in;

pub const COMMIT: &str = "c0ffeec0ffeec0ffeec0ffeec0ffeec0ffeec0ff";

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

#[derive(Debug, Clone)]
pub struct Request {
    pub route: String,
    headers: Vec<String>,
    /// How often the route has been asked for before.
    pub earlier: usize,
    pub time: std::time::Instant,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        let pairs = self.headers.iter().filter_map(|line| line.split_once(": "));
        pairs.into_iter().find(|pair| pair.0.eq_ignore_ascii_case(name)).map(|pair| pair.1)
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: String,
    pub body: Vec<u8>,
    /// How much of the body is sent before the connection drops.
    pub sent: usize,
}

impl Reply {
    pub fn empty(status: u16, header: &str) -> Self {
        Self { status, headers: format!("{header}\r\n"), body: Vec::new(), sent: usize::MAX }
    }

    /// What the real hub would answer if every repository were `folder`.
    fn from_folder(folder: &Path, request: &Request) -> Self {
        let whole = Self::empty(200, "Accept-Ranges: bytes");
        if request.route.starts_with("/api/") {
            let name = |file: &PathBuf| json!({"rfilename": file.file_name().unwrap().to_str()});
            let described = json!({"sha": COMMIT, "siblings": files_in(folder).iter().map(name).collect::<Value>()});
            return Self { body: described.to_string().into(), ..whole };
        }
        let mut body = std::fs::read(folder.join(request.route.rsplit('/').next().unwrap())).unwrap();
        let Some(range) = request.header("range") else { return Self { body, ..whole } };
        let (from, all) = (range["bytes=".len()..].trim_end_matches('-').parse().unwrap(), body.len());
        if from >= all {
            return Self::empty(416, &format!("Content-Range: bytes */{all}"));
        }
        Self {
            body: body.split_off(from),
            ..Self::empty(206, &format!("Content-Range: bytes {from}-{}/{all}", all - 1))
        }
    }
}

pub struct Hub {
    pub address: String,
    asked: Arc<Mutex<Vec<Request>>>,
}

impl Hub {
    pub fn serving(folder: PathBuf) -> Self {
        Self::altering(folder, |_, _| ())
    }

    /// Serves `folder` as any repository, with each reply as `alter` leaves it.
    pub fn altering(folder: PathBuf, alter: impl Fn(&Request, &mut Reply) + Send + 'static) -> Self {
        let (listener, asked) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::new())));
        let hub = Self { address: format!("http://{}", listener.local_addr().unwrap()), asked: asked.clone() };
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let headers: Vec<String> =
                    BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let route = headers[0].split(' ').nth(1).unwrap().to_owned();
                let earlier = asked.lock().unwrap().iter().filter(|other: &&Request| other.route == route).count();
                let request = Request { route, headers, earlier, time: std::time::Instant::now() };
                asked.lock().unwrap().push(request.clone());
                let mut reply = Reply::from_folder(&folder, &request);
                alter(&request, &mut reply);
                let Reply { status, headers, body, sent } = reply;
                let length = body.len();
                write!(stream, "HTTP/1.1 {status} -\r\nConnection: close\r\n{headers}Content-Length: {length}\r\n\r\n")
                    .ok();
                stream.write_all(&body[..sent.min(length)]).ok();
            }
        });
        hub
    }

    /// The requests so far whose route has `part`.
    pub fn asked(&self, part: &str) -> Vec<Request> {
        self.asked.lock().unwrap().iter().filter(|request| request.route.contains(part)).cloned().collect()
    }
}

/// The URL of a SOCKS5 proxy that takes every connection to `hub`, whatever address it is asked for.
pub fn socks_proxy(hub: &Hub) -> String {
    let (listener, target) = (TcpListener::bind("127.0.0.1:0").unwrap(), hub.address.replace("http://", ""));
    let address = format!("socks5://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            // The greeting, and then the request to connect.
            for answer in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
                assert!(client.read(&mut [0; 300]).unwrap() > 0);
                client.write_all(answer).unwrap();
            }
            let mut server = TcpStream::connect(&target).unwrap();
            let (mut up, mut down) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut up, &mut down));
            std::io::copy(&mut server, &mut client).ok();
        }
    });
    address
}
