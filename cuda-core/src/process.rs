//! Running other programs for a bounded time.

use std::io::{self, Read};
use std::process::{Command, ExitStatus};
use std::sync::mpsc;
use std::time::Duration;

/// The time limit for a program that only answers a question, such as `nvcc --version`.
pub const QUERY_LIMIT: Duration = Duration::from_secs(120);

/// A program that has ended.
pub struct Finished {
    pub status: ExitStatus,
    /// Its stdout and stderr together.
    pub output: String,
}

impl Finished {
    /// The line that best says why the program failed.
    pub fn error_line(&self) -> String {
        let lines = || self.output.lines().map(str::trim).filter(|line| !line.is_empty());
        let is_error = |line: &&str| {
            ["error", "critical", "curl: ("]
                .iter()
                .any(|word| line.to_ascii_lowercase().contains(word))
        };
        let line = lines().find(is_error).or_else(|| lines().next_back());
        line.map_or_else(|| self.status.to_string(), |line| line.chars().take(400).collect())
    }
}

/// Runs `command`, and kills it if it has not ended after `limit`.
pub fn run(mut command: Command, limit: Duration) -> io::Result<Finished> {
    let (mut reader, writer) = io::pipe()?;
    let mut child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
    // The command holds the pipe's writing end, and the reader sees no end of file until that is
    // closed.
    drop(command);
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        let _ = sender.send(reader.read_to_end(&mut bytes).map(|_| bytes));
    })?;
    let Ok(bytes) = receiver.recv_timeout(limit) else {
        child.kill().and_then(|()| child.wait())?;
        return Err(io::Error::new(
            io::ErrorKind::TimedOut,
            format!("it did not end within {} s", limit.as_secs()),
        ));
    };
    Ok(Finished { status: child.wait()?, output: String::from_utf8_lossy(&bytes?).into_owned() })
}

/// Runs `command` within [`QUERY_LIMIT`], and gives its output or the reason why it failed.
pub fn ask(command: Command) -> Result<String, String> {
    match run(command, QUERY_LIMIT) {
        Ok(finished) if finished.status.success() => Ok(finished.output),
        Ok(finished) => Err(finished.error_line()),
        Err(error) => Err(error.to_string()),
    }
}
