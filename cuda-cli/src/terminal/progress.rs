//! Progress bars for downloads.

use std::cell::RefCell;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use cuda_platform_core::files;
use cuda_platform_select::{Channel, Content, PackageSet, Progress};
use indicatif::{ProgressBar, ProgressStyle};

use super::ui;

/// A listener for the store that says what is downloaded, with a bar on a terminal.
pub fn reporter() -> impl Fn(Progress<'_>) {
    let running = RefCell::new(None);
    move |progress| match progress {
        Progress::Fetching { set, packages, scratch } => {
            let total = packages.iter().map(|package| package.size).sum();
            let what = match packages {
                [package] => package.name.clone(),
                _ => ui::count(packages.len(), "package"),
            };
            ui::status("Downloading", format_args!("{} ({what}, {})", title(set), ui::size(total)));
            running.replace(Bar::start(set.channel, total, scratch));
        }
        Progress::Fetched => running.take().map_or((), Bar::finish),
    }
}

/// `CUDA 13.0.3 from pip`, or `libclang from conda`.
pub fn title(set: &PackageSet) -> String {
    match set.content {
        Content::Toolkit(version) => format!("CUDA {version} from {}", set.channel),
        tool => format!("{tool} from {}", set.channel),
    }
}

struct Bar {
    stop: Sender<()>,
    thread: JoinHandle<()>,
}

impl Bar {
    /// The clients report in no common form, so the bar follows what they write under `scratch`.
    fn start(channel: Channel, total: u64, scratch: &Path) -> Option<Self> {
        let template = match channel {
            // It downloads into a cache of its own, so there is nothing to follow.
            Channel::Conda => "  {spinner:.cyan} waiting for the conda client ({elapsed})",
            Channel::Pip | Channel::Nvidia => "  [{bar:40.cyan}] {msg} ({elapsed})",
        };
        let style = ProgressStyle::with_template(template).ok()?;
        let bar = ProgressBar::new(total).with_style(style.progress_chars("=> "));
        if bar.is_hidden() {
            return None;
        }
        let (scratch, (stop, stopped)) = (scratch.to_owned(), mpsc::channel());
        let follow = move || {
            while stopped.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout)
            {
                if bar.position() < total {
                    bar.set_position(bytes_under(&scratch).clamp(bar.position(), total));
                }
                bar.set_message(match bar.position() {
                    done if done < total => format!("{} of {}", ui::size(done), ui::size(total)),
                    _ => "finishing".to_owned(),
                });
                bar.tick();
            }
            bar.finish_and_clear();
        };
        Some(Self { stop, thread: std::thread::Builder::new().spawn(follow).ok()? })
    }

    fn finish(self) {
        drop(self.stop);
        let _ = self.thread.join();
    }
}

fn bytes_under(dir: &Path) -> u64 {
    let files = files::walk(dir).unwrap_or_default();
    files.iter().filter_map(|file| dir.join(file).symlink_metadata().ok()).map(|m| m.len()).sum()
}
