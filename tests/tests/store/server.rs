//! An HTTP server on loopback that can misbehave. It also serves as a proxy for itself.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behaviour {
    Honest,
    /// Sends the first half of each file, and cannot resume.
    Truncate,
    /// Resumes where it is asked to, and hangs up after 200 kB.
    Drop,
    /// Answers every second request with 503.
    Busy,
    FlipByte,
    Stall,
    Refuse,
}

pub struct Server {
    /// `127.0.0.1:<port>`.
    pub address: String,
    behaviour: Arc<Mutex<Behaviour>>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    pub fn of(dir: &Path) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            address: listener.local_addr().unwrap().to_string(),
            behaviour: Arc::new(Mutex::new(Behaviour::Honest)),
            requests: Arc::default(),
        };
        let (dir, behaviour, requests) =
            (dir.to_owned(), server.behaviour.clone(), server.requests.clone());
        std::thread::spawn(move || {
            for (index, stream) in listener.incoming().flatten().enumerate() {
                let head: Vec<String> = BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                requests.lock().unwrap().push(head.join("\n"));
                let file = head
                    .first()
                    .and_then(|line| line.split([' ', '?']).nth(1)?.split_once("/cuda/"));
                let body =
                    file.and_then(|(_, path)| std::fs::read(dir.join("cuda").join(path)).ok());
                let behaviour = *behaviour.lock().unwrap();
                let start = head.iter().find_map(|line| {
                    line.strip_prefix("Range: bytes=")?.strip_suffix('-')?.parse().ok()
                });
                let _ = match behaviour {
                    Behaviour::Busy if index % 2 == 0 => refuse(stream, "503 Service Unavailable"),
                    _ => answer(stream, body, start, behaviour),
                };
            }
        });
        server
    }

    pub fn behave(&self, behaviour: Behaviour) {
        *self.behaviour.lock().unwrap() = behaviour;
    }

    /// The head of each request so far.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn refuse(mut stream: TcpStream, status: &str) -> std::io::Result<()> {
    write!(stream, "HTTP/1.1 {status}\r\nContent-Length: 0\r\n\r\n")
}

fn answer(
    mut stream: TcpStream,
    body: Option<Vec<u8>>,
    start: Option<usize>,
    behaviour: Behaviour,
) -> std::io::Result<()> {
    let Some(mut body) = body.filter(|_| behaviour != Behaviour::Refuse) else {
        return refuse(stream, "403 Forbidden");
    };
    let size = body.len();
    let status = match start.filter(|_| behaviour == Behaviour::Drop) {
        Some(start) => {
            body.drain(..start);
            format!("206 Partial Content\r\nContent-Range: bytes {start}-{}/{size}", size - 1)
        }
        None => "200 OK".to_owned(),
    };
    let length = body.len();
    write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n")?;
    let middle = body.len() / 2;
    match behaviour {
        Behaviour::Truncate => body.truncate(middle),
        Behaviour::Drop => body.truncate(200_000),
        Behaviour::FlipByte => body[middle] ^= 1,
        // Until the client hangs up.
        Behaviour::Stall => return stream.read_to_end(&mut body).map(drop),
        Behaviour::Honest | Behaviour::Busy | Behaviour::Refuse => {}
    }
    stream.write_all(&body)
}
