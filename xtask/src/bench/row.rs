//! One line of the table.

use std::fmt;

/// A measured amount.
#[derive(Clone, Copy, Debug)]
pub enum Figure {
    Seconds(f64),
    Bytes(f64),
}

impl Figure {
    fn value(self) -> f64 {
        let (Self::Seconds(value) | Self::Bytes(value)) = self;
        value
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units: &[(f64, &str)] = match self {
            Self::Seconds(_) => &[(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")],
            Self::Bytes(_) => &[(1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1.0, "B")],
        };
        let (size, unit) =
            units.iter().find(|unit| unit.0 <= self.value()).unwrap_or(&units[units.len() - 1]);
        let value = self.value() / size;
        let decimals = [100.0, 10.0].iter().filter(|bound| value < **bound).count();
        write!(f, "{value:.decimals$} {unit}")
    }
}

/// The most that our figure may be.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    /// This many times the peer's.
    Ratio(f64),
    AtMost(Figure),
    /// The row is for information.
    None,
}

pub struct Row {
    pub what: String,
    /// What we are compared with, and its figure.
    pub peer: Option<(String, Figure)>,
    pub ours: Figure,
    pub target: Target,
}

impl Row {
    pub const HEADER: &str = "| Benchmark | Compared with | Its figure | Ours | Ratio | Target | \
                              Result |\n\
                              |---|---|---|---|---|---|---|";

    pub fn new(what: impl Into<String>, ours: Figure) -> Self {
        Self { what: what.into(), peer: None, ours, target: Target::None }
    }

    pub fn against(self, peer: impl Into<String>, figure: Figure) -> Self {
        Self { peer: Some((peer.into(), figure)), ..self }
    }

    pub fn target(self, target: Target) -> Self {
        Self { target, ..self }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ratio = self.peer.as_ref().map(|(_, figure)| self.ours.value() / figure.value());
        let (peer, figure) = self
            .peer
            .as_ref()
            .map_or(("", String::new()), |(peer, figure)| (peer, figure.to_string()));
        let (target, met) = match self.target {
            Target::Ratio(most) => (format!("≤ {most}×"), ratio.map(|ratio| ratio <= most)),
            Target::AtMost(most) => (format!("≤ {most}"), Some(self.ours.value() <= most.value())),
            Target::None => (String::new(), None),
        };
        let ratio = ratio
            .map_or(String::new(), |ratio| format!("{ratio:.*}×", if ratio < 0.1 { 4 } else { 3 }));
        let result = met.map_or("", |met| if met { "met" } else { "**missed**" });
        write!(
            f,
            "| {} | {peer} | {figure} | {} | {ratio} | {target} | {result} |",
            self.what, self.ours
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_says_whether_its_target_is_met() {
        let row = |ours| {
            Row::new("cold", Figure::Seconds(ours))
                .against("cc", Figure::Seconds(20.0))
                .target(Target::Ratio(0.5))
        };
        assert_eq!(
            row(0.25).to_string(),
            "| cold | cc | 20.0 s | 250 ms | 0.0125× | ≤ 0.5× | met |"
        );
        assert!(row(10.5).to_string().ends_with("| 0.525× | ≤ 0.5× | **missed** |"));
    }
}
