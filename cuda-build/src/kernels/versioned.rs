//! JSON files that say which version of their format they have.

use serde::Deserialize;
use serde::de::DeserializeOwned;

/// Reads `text`, unless its field `version` is beyond `newest`. The error says what is wrong.
pub fn parse<T: DeserializeOwned>(text: &str, newest: u32) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let text = text.trim_start_matches('\u{feff}');
    let Versioned { version } = serde_json::from_str(text).map_err(|why| why.to_string())?;
    if !(1..=newest).contains(&version) {
        return Err(format!("it has version {version}, and this release reads up to {newest}"));
    }
    serde_json::from_str(text).map_err(|why| why.to_string())
}
