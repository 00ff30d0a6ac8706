//! The line on which `exec` shows the CUDA compiles that run under it.
//!
//! The command draws on the same terminal, and cargo and ninja keep rewriting the line that the
//! cursor is on. So this line takes the terminal's bottom row, and confines scrolling to the rows
//! above, as apt does for its progress bar. The row is given back whenever nothing is compiling.

use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use console::{Term, style, truncate_str};
use cuda_platform_nvcc::{Progress, Snapshot};
use tempfile::{NamedTempFile, TempPath};

use super::ui;

const TICK: Duration = Duration::from_millis(100);

/// How long the line stays after the last compile, so that it does not flicker between two files.
const LINGER: Duration = Duration::from_secs(1);

const SAVE_CURSOR: &str = "\x1b7";
const RESTORE_CURSOR: &str = "\x1b8";

/// Whether scrolling is confined at present. Ctrl-Z ends that from a signal handler.
static IS_RESERVED: AtomicBool = AtomicBool::new(false);

pub struct LiveLine {
    events: TempPath,
    stop: Sender<()>,
    thread: JoinHandle<Snapshot>,
}

impl LiveLine {
    /// Starts to follow a new file of events, if stderr is a terminal that can move its cursor.
    pub fn start() -> Option<Self> {
        let is_capable = std::env::var_os("TERM").is_some_and(|name| name != "dumb");
        if !is_capable || !Term::stderr().is_term() {
            return None;
        }
        let events = NamedTempFile::with_prefix("cuda-platform-progress-").ok()?.into_temp_path();
        let (mut progress, (stop, stopped)) = (Progress::follow(&*events), mpsc::channel());
        #[cfg(unix)]
        release_row_on_ctrl_z();
        let follow = move || {
            let (mut row, mut last_done, mut last_active) = (BottomRow::default(), 0, None);
            while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                let now = progress.poll();
                if now.running > 0 || now.done > last_done {
                    (last_done, last_active) = (now.done, Some(Instant::now()));
                }
                if last_active.is_some_and(|at| at.elapsed() < LINGER) && is_in_foreground() {
                    row.show(&text(&now));
                } else {
                    row.release();
                }
            }
            row.release();
            progress.poll()
        };
        Some(Self { events, stop, thread: thread::Builder::new().spawn(follow).ok()? })
    }

    /// The file to which compiles append their events.
    pub fn events(&self) -> &Path {
        &self.events
    }

    /// Gives the row back, and leaves a summary if anything was compiled.
    pub fn finish(self) {
        drop(self.stop);
        if let Some(last) = self.thread.join().ok().filter(|last| last.done > 0) {
            let commands = ui::count(last.done, "nvcc command");
            ui::status("Ran", format_args!("{commands}, {} from the cache", last.cached));
        }
    }
}

fn text(now: &Snapshot) -> String {
    // Cargo aligns its own verbs in the same 12 columns.
    let label = style(format!("{:>12}", "CUDA")).cyan().bold().for_stderr();
    let counts =
        format!("{label} {} done, {} running, {} cached", now.done, now.running, now.cached);
    let Some((source, time)) = &now.slowest else { return counts };
    let name = Path::new(source).file_name().unwrap_or_default().to_string_lossy();
    format!("{counts}; slowest: {} ({} s)", name.replace(char::is_control, "?"), time.as_secs())
}

/// Whether the terminal is ours to draw on, which it is not for a job in the background.
fn is_in_foreground() -> bool {
    #[cfg(unix)]
    // SAFETY: both calls only read the state of this process and of its terminal.
    return unsafe { libc::tcgetpgrp(libc::STDERR_FILENO) == libc::getpgrp() };
    #[cfg(not(unix))]
    true
}

#[derive(Default)]
struct BottomRow {
    /// The number of the row, counted from 1, while it is reserved.
    reserved: Option<u16>,
}

impl BottomRow {
    fn show(&mut self, text: &str) {
        let size = Term::stderr().size_checked().filter(|(rows, _)| *rows > 2);
        let Some((rows, columns)) = size else { return self.release() };
        if self.reserved != Some(rows) || !IS_RESERVED.load(Ordering::SeqCst) {
            self.release();
            // A step down and up again scrolls the screen if the cursor is on the bottom row.
            // A vertical tab is a step down that, unlike a newline, keeps the column.
            draw(&format!("\x0b\x1b[A{SAVE_CURSOR}\x1b[1;{}r{RESTORE_CURSOR}", rows - 1));
            self.reserved = Some(rows);
            IS_RESERVED.store(true, Ordering::SeqCst);
        }
        let text = truncate_str(text, usize::from(columns).saturating_sub(1), "");
        draw(&format!("{SAVE_CURSOR}\x1b[{rows};1H\x1b[2K{text}{RESTORE_CURSOR}"));
    }

    fn release(&mut self) {
        let was_reserved = IS_RESERVED.swap(false, Ordering::SeqCst);
        if let Some(row) = self.reserved.take().filter(|_| was_reserved) {
            draw(&format!("{SAVE_CURSOR}\x1b[r\x1b[{row};1H\x1b[2K{RESTORE_CURSOR}"));
        }
    }
}

/// One write, so that the command's own output cannot land in the middle of the sequence.
fn draw(sequence: &str) {
    let _ = io::stderr().write_all(sequence.as_bytes());
}

/// Without this, the shell would come back to a terminal whose bottom row is still taken.
#[cfg(unix)]
fn release_row_on_ctrl_z() {
    extern "C" fn suspend(_: libc::c_int) {
        const RELEASE: &[u8] = b"\x1b7\x1b[r\x1b[9999;1H\x1b[2K\x1b8";
        // SAFETY: both calls are allowed in a signal handler, and the buffer is static.
        unsafe {
            if IS_RESERVED.swap(false, Ordering::SeqCst) {
                libc::write(libc::STDERR_FILENO, RELEASE.as_ptr().cast(), RELEASE.len());
            }
            libc::raise(libc::SIGSTOP);
        }
    }
    // SAFETY: the handler only uses an atomic and makes system calls. The command does not inherit
    // it, since starting a program resets handlers.
    unsafe { libc::signal(libc::SIGTSTP, suspend as *const () as libc::sighandler_t) };
}
