//! `cache stats`: how well the kernel cache has served, and why it last missed.

use std::time::{Duration, UNIX_EPOCH};

use cuda_platform_build::Result;
use cuda_platform_core::list;
use cuda_platform_nvcc::{Cache, Miss, Stats};
use indicatif::HumanDuration;
use serde_json::{Value, json};

use crate::terminal::ui::{self, Page};

/// The JSON has all the misses that the cache remembers.
const MISSES_SHOWN: usize = 10;

pub fn run(cache: &Cache, as_json: bool) -> Result<()> {
    let stats = cache.stats();
    if as_json {
        return ui::json(&to_json(&stats));
    }
    if stats == Stats::default() {
        return ui::result("Nothing has been compiled since the cache was last emptied");
    }
    let share = (100 * stats.hits).checked_div(stats.hits + stats.misses);
    let counts = [
        ("hits", format!("{}{}", stats.hits, share.map_or(String::new(), |n| format!(" ({n}%)")))),
        ("misses", stats.misses.to_string()),
        ("left to nvcc", stats.declined.to_string()),
        ("time saved", duration(stats.saved)),
    ];
    let mut page = Page::default();
    page.section("nvcc commands", &counts.map(|(name, value)| [name.to_owned(), value]));
    let latest = &stats.last_misses[stats.last_misses.len().saturating_sub(MISSES_SHOWN)..];
    let row = |miss: &Miss| {
        let age = HumanDuration(miss.when.elapsed().unwrap_or_default());
        let why = format!("{} ({})", miss.reason, list(&miss.tools));
        [format!("{age:#} ago"), miss.source.clone(), duration(miss.time), why]
    };
    if !latest.is_empty() {
        page.section("The last misses", &Vec::from_iter(latest.iter().map(row)));
    }
    let left = Vec::from_iter(
        stats
            .last_declined
            .iter()
            .rev()
            .take(MISSES_SHOWN)
            .rev()
            .map(|it| <[_; 2]>::from(it.clone())),
    );
    if !left.is_empty() {
        page.section("The last compiles that were left to nvcc", &left);
    }
    page.print()
}

fn duration(time: Duration) -> String {
    match time.as_secs() {
        0..60 => format!("{:.1} s", time.as_secs_f64()),
        seconds @ 60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}

fn to_json(stats: &Stats) -> Value {
    let miss = |miss: &Miss| {
        json!({
            "unix_time": miss.when.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs(),
            "source": miss.source,
            "tools": Vec::from_iter(miss.tools.iter().map(ToString::to_string)),
            "seconds": miss.time.as_secs_f64(),
            "reason": miss.reason.to_string(),
        })
    };
    json!({
        "format": 1,
        "hits": stats.hits,
        "misses": stats.misses,
        "left_to_nvcc": stats.declined,
        "last_left_to_nvcc": Vec::from_iter(stats.last_declined.iter().map(|(source, reason)| json!({ "source": source, "reason": reason }))),
        "saved_seconds": stats.saved.as_secs_f64(),
        "last_misses": Vec::from_iter(stats.last_misses.iter().map(miss)),
    })
}
