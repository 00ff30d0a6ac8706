//! Downloading one of NVIDIA's archives with curl, over a connection that may drop.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::{Client, failure, run_to_end};
use crate::Result;
use crate::inputs::settings::Mirror;
use crate::managed::catalog::Package;

const NVIDIA: &str = "https://developer.download.nvidia.com/compute";

/// Cargo's own defaults for the seconds that a server may be silent, and for the retries.
const DEFAULT_TIMEOUT: u32 = 30;
const DEFAULT_RETRIES: u32 = 3;

/// curl's exit codes for a transfer that was cut short, timed out or reset.
const DROPPED: [i32; 7] = [16, 18, 28, 52, 55, 56, 92];
const CANNOT_RESUME: i32 = 33;

/// Comes before the HTTP status at the end of curl's output.
const STATUS_MARK: &str = "\nstatus ";

/// Downloads `package` to `archive`. curl's own `--retry` is not used: it gives up on a dropped
/// connection, and otherwise starts again from the first byte.
pub(super) fn download(client: &Client<'_>, package: &Package, archive: &Path) -> Result<()> {
    let retries = number(client, "CARGO_NET_RETRY").unwrap_or(DEFAULT_RETRIES);
    let (mut furthest, mut fruitless) = (0, 0);
    loop {
        let (name, mut finished) = run_to_end(command(client, package, archive)?)?;
        let size = archive.metadata().map_or(0, |metadata| metadata.len());
        if finished.status.success() || size == package.size {
            return Ok(());
        }
        let code = finished.status.code().unwrap_or_default();
        if code == CANNOT_RESUME && fs::remove_file(archive).is_ok() {
            continue;
        }
        let end = finished.output.rfind(STATUS_MARK).unwrap_or(finished.output.len());
        let status = finished.output.split_off(end).replace(STATUS_MARK, "").trim().parse();
        let may_pass = DROPPED.contains(&code) || matches!(status, Ok(408 | 429 | 500..=599));
        // Only the attempts that get no further count, so a long download survives many drops.
        fruitless = if size > furthest { 0 } else { fruitless + 1 };
        furthest = furthest.max(size);
        if !may_pass || fruitless > retries {
            let place = format!("while getting {}/{}", base(client), package.file);
            return Err(failure::of(&name, &finished).details([place]));
        }
        std::thread::sleep(Duration::from_millis(500) * fruitless);
    }
}

fn setting<'a>(client: &Client<'a>, name: &str) -> Option<&'a str> {
    client.env.unwatched(name)?.to_str()
}

fn number(client: &Client<'_>, name: &str) -> Option<u32> {
    setting(client, name)?.trim().parse().ok()
}

/// The server's URL, without credentials.
fn base<'a>(client: &Client<'a>) -> &'a str {
    if let Some(Mirror::Url { base, .. }) = client.mirror { base } else { NVIDIA }
}

fn url(client: &Client<'_>, package: &Package) -> String {
    let mut url = format!("{}/{}", base(client), package.file);
    let Some(Mirror::Url { user, query, .. }) = client.mirror else { return url };
    if let Some(user) = user {
        let escaped =
            user.replace('@', "%40").replace('/', "%2F").replace('?', "%3F").replace('#', "%23");
        url = url.replacen("://", &format!("://{escaped}@"), 1);
    }
    url.extend(query.iter().map(|query| format!("?{query}")));
    url
}

fn command(client: &Client<'_>, package: &Package, archive: &Path) -> io::Result<Command> {
    // These are passed on stdin, so that credentials are neither in the process list nor on the
    // disk.
    let (reader, mut writer) = io::pipe()?;
    for (name, value) in [
        ("url", Some(url(client, package).as_str())),
        ("proxy", setting(client, "CARGO_HTTP_PROXY")),
        ("cacert", setting(client, "CARGO_HTTP_CAINFO")),
    ] {
        let Some(value) = value else { continue };
        let quoted = value.replace('\\', "\\\\").replace('"', "\\\"").replace(['\n', '\r'], "");
        writeln!(writer, "{name} = \"{quoted}\"")?;
    }
    let timeout = number(client, "CARGO_HTTP_TIMEOUT").unwrap_or(DEFAULT_TIMEOUT).to_string();
    let program = client.env.which("curl").unwrap_or_default();
    let mut curl = client.command(&program, &archive.with_file_name(""));
    curl.args(["--fail", "--silent", "--show-error", "--location", "--globoff"])
        // A `.curlrc`, which may name the proxy, may also ask for headers or another encoding.
        .args(["--no-include", "--no-compressed", "--no-remote-header-name"])
        .args(["--connect-timeout", &timeout, "--speed-time", &timeout, "--speed-limit", "1"])
        .args(["--max-filesize", &package.size.to_string(), "--continue-at", "-"])
        .args(["--write-out", &format!("{STATUS_MARK}%{{http_code}}"), "--config", "-"])
        .arg("--output")
        .arg(archive.file_name().unwrap_or_default())
        .stdin(reader);
    Ok(curl)
}
