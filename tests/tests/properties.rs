//! Seeded property tests of our parsers. `fuzz/` runs the same checks on inputs that it searches
//! for.

use cuda_platform_build::{Release, Version};
use cuda_platform_select::{Archs, Limits, Name, Note, Pin, Selection, Target, Topic, parse_file};
use cuda_platform_tests::{Driver, Machine, parsers, repo};
use fastrand::Rng;

const CASES: usize = 2000;
const AWKWARD: &[&str] = &[
    "",
    " ",
    "\n",
    "\r\n",
    "\t",
    "\"",
    "'",
    "\\",
    ",",
    ";",
    "%",
    "%4",
    "$",
    "-",
    "=",
    "é",
    "\0",
    "99999999999",
];

/// Up to eight of `words` and awkward characters, run together.
fn text(rng: &mut Rng, words: &[&str]) -> String {
    let word = |rng: &mut Rng| {
        *if rng.u8(..4) == 0 { rng.choice(AWKWARD) } else { rng.choice(words) }.unwrap()
    };
    (0..rng.usize(..9)).map(|_| word(rng)).collect()
}

/// Checks that enough of the random texts parse for the run to mean something.
fn check(seed: u64, words: &[&str], parser: fn(&str) -> bool) {
    let mut rng = Rng::with_seed(seed);
    let accepted = (0..CASES).filter(|_| parser(&text(&mut rng, words))).count();
    assert!(accepted > CASES / 50, "only {accepted} texts parsed");
}

/// As [`check`], with the fuzzer's seed in `fuzz/seeds/<file>` and a few changes to it. A digit
/// becomes another digit, so that numbers change more often than the syntax breaks.
fn check_damaged(seed: u64, file: &str, parser: fn(&str) -> bool) {
    let sample = std::fs::read_to_string(repo().join("fuzz/seeds").join(file)).unwrap();
    assert!(parser(&sample), "the seed does not parse");
    let mut rng = Rng::with_seed(seed);
    let mut damaged = || {
        let mut chars: Vec<char> = sample.chars().collect();
        for _ in 0..rng.usize(1..4) {
            let (at, from) = (rng.usize(..chars.len()), rng.usize(..chars.len()));
            let new: Vec<char> = match rng.u8(..4) {
                _ if chars[at].is_ascii_digit() => vec![rng.digit(10)],
                0 => rng.choice(AWKWARD).unwrap().chars().collect(),
                1 => chars[from..].iter().take(8).copied().collect(),
                _ => vec![chars[from]],
            };
            chars.splice(at..=at, new);
        }
        String::from_iter(chars)
    };
    let accepted = (0..CASES).filter(|_| parser(&damaged())).count();
    assert!(accepted > CASES / 50, "only {accepted} texts parsed");
}

#[test]
fn nvccs_dry_run() {
    check_damaged(10, "dry_run/cubin", parsers::dry_run);
    check_damaged(15, "dry_run/windows", parsers::windows_dry_run);
}

#[test]
fn nvccs_options() {
    check_damaged(11, "nvcc_options/line", parsers::nvcc_options);
}

#[test]
fn preprocessed_text() {
    check_damaged(12, "preprocessed/text", |text| parsers::preprocessed(text.as_bytes()));
}

#[test]
fn signatures_in_debug_information() {
    check_damaged(13, "signatures/kernel.ptx", parsers::signatures);
}

#[test]
fn symbols() {
    check_damaged(14, "symbol/template", parsers::symbol);
}

#[test]
fn versions() {
    check(1, &["12", "12.4", ".", ".1", "0", "v", ">=", "<", "~", "*", "x"], parsers::version);
    let mut rng = Rng::with_seed(2);
    for _ in 0..CASES {
        let mut random = || Version::new(rng.u32(10..15), rng.u32(..12), rng.u32(..3));
        let (a, b) = (random(), random());
        let allows = |pin: String| pin.parse::<Pin>().unwrap().matches(b);
        assert_eq!(allows(a.to_string()), a == b);
        assert_eq!(allows(format!("v{}", a.release)), a.release == b.release);
        assert_eq!(allows(format!(">={}", a.release)), b.release >= a.release);
        assert_eq!(Release::from_encoded(a.release.major * 1000 + a.release.minor * 10), a.release);
    }
}

#[test]
fn architectures() {
    let words = [
        "86", "8.6", "100", "90", "a", "f", "sm_", "compute_", "+PTX", "-real", "-virtual", "(80)",
        "(", ", ", " ", "ampere", "all",
    ];
    check(3, &words, parsers::archs);
    let mut rng = Rng::with_seed(4);
    for _ in 0..CASES {
        let (major, minor, suffix) =
            (rng.u32(3..15), rng.u32(..10), *rng.choice(&["", "a", "f"]).unwrap());
        let cubin = format!("sm_{major}{minor}{suffix}");
        assert_eq!(
            format!("{major}.{minor}{suffix}").parse::<Target>().unwrap().to_string(),
            cubin
        );
        assert_eq!(
            format!("{major}{minor}{suffix}").parse::<Archs>(),
            format!("{cubin};{major}{minor}{suffix}-VIRTUAL").parse()
        );
    }
}

#[test]
fn settings() {
    let words = [
        "version = 12.10\n",
        "archs = [86, '9.0a']\n",
        "home = '~/x'\n",
        "LOG = 1\n",
        "mirror",
        " = ",
        "[",
        "]",
        "\"http://a:b@c\"",
        "#",
    ];
    check(5, &words, |text| parsers::settings(text.as_bytes()));
    let mut rng = Rng::with_seed(6);
    for _ in 0..CASES {
        let number = format!("{}.{}", rng.u32(1..20), rng.u32(..200));
        let file = format!(
            "{}version ={}{number}{}",
            rng.choice(["", "\u{feff}"]).unwrap(),
            " ".repeat(rng.usize(..3)),
            rng.choice(["", "\r\n"]).unwrap()
        );
        assert_eq!(parse_file(file.as_bytes(), "f".as_ref()).unwrap()[&Name::Version], number);
    }
}

#[test]
fn host_config() {
    let gnu = "\n#error -- unsupported GNU version\n";
    let words = [
        "#if __GNUC__ > 1",
        "5",
        gnu,
        "#if (__clang_major__ >= 0)\n#error -- unsupported clang version\n",
        "#if _MSC_VER < 1 || _MSC_VER >= ",
    ];
    check(7, &words, parsers::host_config);
    let mut rng = Rng::with_seed(8);
    for _ in 0..CASES {
        let (limit, noise) =
            (rng.u32(..99), text(&mut rng, &["// gcc 99", "#define A 7", "#endif"]));
        assert_eq!(
            Limits::parse(&format!("{noise}\n#if __GNUC__ > {limit}\r\n{gnu}{noise}")).gcc,
            Some(limit)
        );
    }
}

#[test]
fn the_forwarded_selection() {
    let mut machine = Machine::bare();
    machine.install(&Driver::new("13.0", &[90, 86]));
    let real = machine.resolve(&["kernels"]).unwrap();
    let mut rng = Rng::with_seed(9);
    for _ in 0..CASES / 10 {
        let mut any = || text(&mut rng, &["a", "/", "}"]);
        let home = Some(any().replace(['\n', '\r'], "").into());
        let notes = [any(), any()].map(|text| Note { topic: Topic::Settings, text }).into();
        let selection = Selection { notes, why_none: any(), home, ..real.clone() };
        let encoded = selection.encode().unwrap();
        // Cargo ends a directive at a line break, and trims it.
        assert!(!encoded.contains(char::is_control) && encoded.trim() == encoded);
        assert_eq!(Selection::decode(&encoded).unwrap(), selection);

        let (head, tail) = encoded.as_bytes().split_at(rng.usize(..encoded.len()));
        let [head, tail] = [head, tail].map(String::from_utf8_lossy);
        assert!(!parsers::selection(&head), "a record that was cut short parsed");
        parsers::selection(&format!("{head}{}{tail}", rng.choice(AWKWARD).unwrap()));
    }
}
