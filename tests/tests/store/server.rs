//! An HTTP server on loopback that can misbehave. It also serves as a proxy for itself.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behaviour {
    Honest,
    Truncate,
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
            for stream in listener.incoming().flatten() {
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
                let _ = answer(stream, body, behaviour);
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

fn answer(
    mut stream: TcpStream,
    body: Option<Vec<u8>>,
    behaviour: Behaviour,
) -> std::io::Result<()> {
    let Some(mut body) = body.filter(|_| behaviour != Behaviour::Refuse) else {
        return stream.write_all(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n");
    };
    write!(
        stream,
        "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    )?;
    let middle = body.len() / 2;
    match behaviour {
        Behaviour::Truncate => body.truncate(middle),
        Behaviour::FlipByte => body[middle] ^= 1,
        // Until the client hangs up.
        Behaviour::Stall => return stream.read_to_end(&mut body).map(drop),
        Behaviour::Honest | Behaviour::Refuse => {}
    }
    stream.write_all(&body)
}
