use cuda_platform_core::platform::Platform;
use cuda_platform_core::{Capability, Code, Release, Version};

use super::rules::{Requirements, judge};
use super::{Candidate, Location, Reason};
use crate::inputs::archs::Archs;
use crate::inputs::request::CrateLimit;
use crate::inputs::settings::{Channel, Compatibility, Pin, ToolkitSource};
use crate::managed::packages::{Content, PackageSet};
use crate::toolkit::FoundBy;

const RELEASES: [&str; 9] =
    ["13.5.0", "13.2.2", "13.0.3", "12.9.2", "12.6.3", "12.4.1", "12.0.1", "11.8.0", "10.2.89"];

fn candidate(version: &str, is_local: bool) -> Candidate {
    let version: Version = version.parse().unwrap();
    let location = if is_local {
        Location::Local { root: "/cuda".into(), found_by: FoundBy::DefaultFolder }
    } else {
        let content = Content::Toolkit(version);
        let set = PackageSet { content, channel: Channel::Pip, packages: Vec::new() };
        Location::Managed { set, is_downloaded: false }
    };
    Candidate::new(location, Some(version))
}

fn release(candidate: &Candidate) -> Release {
    candidate.release().unwrap()
}

fn wants(driver: &str, gpus: &[u32]) -> Requirements {
    Requirements {
        version: None,
        limits: Vec::new(),
        source: ToolkitSource::Auto,
        archs: Archs::native(),
        compatibility: Compatibility::Strict,
        driver: driver.parse().ok(),
        lenient: false,
        gpus: gpus.iter().copied().map(Capability::from_sm).collect(),
        platform: Platform::LinuxX86_64,
    }
}

fn pinned(pin: &str, wants: Requirements) -> Requirements {
    Requirements { version: pin.parse().ok(), lenient: true, ..wants }
}

fn chosen(wants: &Requirements, local: &[&str]) -> String {
    let managed = RELEASES.iter().map(|version| candidate(version, false));
    let candidates: Vec<Candidate> =
        local.iter().map(|version| candidate(version, true)).chain(managed).collect();
    match judge(wants, &candidates).iter().position(Result::is_ok).map(|index| &candidates[index]) {
        Some(winner) => {
            format!("{}{}", release(winner), if winner.is_local() { " local" } else { "" })
        }
        None => "nothing".to_owned(),
    }
}

#[test]
fn the_driver_and_the_gpus_both_count() {
    assert_eq!(chosen(&wants("13.0", &[90]), &[]), "13.0");
    assert_eq!(chosen(&wants("13.0", &[70]), &["13.0"]), "12.9");
    assert_eq!(chosen(&wants("13.0", &[70, 90]), &["13.0"]), "12.9");
    assert_eq!(chosen(&wants("12.7", &[90]), &[]), "12.6");
    assert_eq!(chosen(&wants("14.2", &[90]), &["14.0"]), "14.0 local");
}

#[test]
fn the_newest_gpu_wins_where_no_release_serves_all() {
    assert_eq!(chosen(&wants("13.5", &[70, 107]), &[]), "13.5");
    assert_eq!(chosen(&wants("13.0", &[120, 35]), &[]), "13.0");
}

#[test]
fn a_gpu_newer_than_the_toolkit_prefers_a_newer_toolkit() {
    assert_eq!(chosen(&wants("13.0", &[120]), &["12.4"]), "13.0");
    assert_eq!(
        chosen(&Requirements { source: ToolkitSource::Local, ..wants("13.0", &[120]) }, &["12.4"]),
        "12.4 local"
    );
    assert_eq!(chosen(&wants("14.0", &[150]), &[]), "13.5");
}

#[test]
fn a_newer_minor_is_the_last_resort_unless_it_is_asked_for() {
    assert_eq!(chosen(&wants("12.4", &[90]), &["12.9"]), "12.4");
    let local_only = Requirements { source: ToolkitSource::Local, ..wants("12.4", &[90]) };
    assert_eq!(chosen(&local_only, &["13.0", "12.9"]), "12.9 local");
    assert_eq!(
        chosen(&Requirements { archs: "compute_90".parse().unwrap(), ..local_only }, &["12.9"]),
        "nothing"
    );
    assert_eq!(
        chosen(&Requirements { compatibility: Compatibility::Minor, ..wants("12.4", &[90]) }, &[]),
        "12.9"
    );
    assert_eq!(chosen(&wants("10.1", &[75]), &[]), "nothing");
}

#[test]
fn without_a_driver_the_oldest_of_the_newest_major_wins() {
    assert_eq!(chosen(&wants("", &[]), &[]), "13.0");
    assert_eq!(chosen(&wants("", &[]), &["11.8", "12.4"]), "11.8 local");
    assert_eq!(chosen(&pinned("12", wants("", &[])), &[]), "12.9");
}

#[test]
fn a_pin_overrules_the_machines_driver_but_not_the_setting() {
    assert_eq!(chosen(&pinned("13.2", wants("12.4", &[90])), &["12.4"]), "13.2");
    assert_eq!(chosen(&pinned(">=12", wants("12.4", &[90])), &[]), "12.4");
    assert_eq!(
        chosen(&Requirements { lenient: false, ..pinned("13.2", wants("12.4", &[90])) }, &[]),
        "nothing"
    );
    assert_eq!(chosen(&pinned("12.4.1", wants("", &[])), &["12.4"]), "12.4");
}

#[test]
fn every_crates_limit_holds_even_against_a_local_toolkit() {
    let limited = |limits: &[&str], driver| {
        let limit = |pin: &&str| CrateLimit {
            package: "a".into(),
            versions: pin.parse().unwrap(),
            gpu: None,
        };
        Requirements { limits: limits.iter().map(limit).collect(), ..wants(driver, &[90]) }
    };
    assert_eq!(chosen(&limited(&["<=13.4", "<=13.2"], "13.5"), &["13.5"]), "13.2");
    assert_eq!(chosen(&limited(&[">=12.4, <13"], "13.5"), &[]), "12.9");
    assert_eq!(chosen(&limited(&["<13", ">=13"], "13.5"), &["13.0"]), "nothing");
}

#[test]
fn a_limit_for_one_gpu_holds_only_where_the_build_is_for_it() {
    let (versions, gpu) = (">=13.3".parse().unwrap(), Some(Capability::from_sm(90)));
    let limits = vec![CrateLimit { package: "a".into(), versions, gpu }];
    let limited = |driver, gpus| Requirements { limits: limits.clone(), ..wants(driver, gpus) };
    assert_eq!(chosen(&limited("13.2", &[89]), &[]), "13.2");
    assert_eq!(chosen(&limited("13.2", &[90]), &["13.2"]), "13.5");
    // Portable code is for that GPU too.
    assert_eq!(chosen(&wants("", &[]), &["13.2"]), "13.2 local");
    assert_eq!(chosen(&limited("", &[]), &["13.2"]), "13.5");
}

fn random_case(rng: &mut fastrand::Rng) -> (Requirements, Vec<Candidate>) {
    let mut pick = |choices: &[&'static str]| choices[rng.usize(..choices.len())];
    let (driver, pin) = (
        pick(&["", "10.2", "11.4", "12.2", "12.7", "13.0", "13.4", "14.1"]),
        pick(&["", "", "12", "13.2", ">=12.4"]),
    );
    let archs =
        pick(&["native", "native", "portable", "70", "90a;100f", "compute_80"]).parse().unwrap();
    let gpus: Vec<u32> = (0..rng.usize(..3))
        .map(|_| rng.choice([35, 61, 70, 86, 90, 107, 120, 150]).unwrap())
        .collect();
    let version: Option<Pin> = pin.parse().ok();
    let wants = Requirements {
        lenient: version.is_some() && rng.bool(),
        version,
        source: rng
            .choice([
                ToolkitSource::Auto,
                ToolkitSource::Auto,
                ToolkitSource::Local,
                ToolkitSource::Managed,
            ])
            .unwrap(),
        archs,
        compatibility: rng.choice(Compatibility::ALL).unwrap(),
        ..wants(driver, &gpus)
    };
    let one = |_| Candidate {
        defect: (rng.u8(..5) == 0).then_some(Reason::ChannelFailedTwice),
        ..candidate(RELEASES[rng.usize(..RELEASES.len())], rng.bool())
    };
    let candidates = (0..6).map(one).collect();
    (wants, candidates)
}

fn meets_settings(wants: &Requirements, candidate: &Candidate) -> bool {
    let allowed = [
        ToolkitSource::Auto,
        if candidate.is_local() { ToolkitSource::Local } else { ToolkitSource::Managed },
    ];
    candidate.defect.is_none()
        && allowed.contains(&wants.source)
        && wants.version.as_ref().is_none_or(|pin| pin.matches(candidate.version.unwrap()))
}

/// The definition of a fit, written without the code under test.
fn fits(wants: &Requirements, candidate: &Candidate) -> bool {
    let needed = if wants.archs.is_explicit() { wants.archs.named() } else { wants.gpus.clone() };
    let has_family_suffix =
        wants.archs != "90a;100f".parse().unwrap() || release(candidate) >= Release::new(12, 9);
    meets_settings(wants, candidate)
        && wants.driver.is_none_or(|driver| release(candidate) <= driver)
        && needed.iter().all(|gpu| candidate.capabilities.contains(gpu))
        && has_family_suffix
}

#[test]
fn what_is_picked_fits_and_something_is_picked_whenever_something_fits() {
    let mut rng = fastrand::Rng::with_seed(0x5e1ec7);
    let (mut with_a_fit, mut fallbacks) = (0, 0);
    for _ in 0..5000 {
        let (wants, candidates) = random_case(&mut rng);
        let verdicts = judge(&wants, &candidates);
        let winners: Vec<_> = candidates
            .iter()
            .zip(&verdicts)
            .filter_map(|(c, verdict)| Some((c, verdict.as_ref().ok()?)))
            .collect();
        let case = format!("{wants:?}\n{candidates:?}\n{verdicts:?}");
        assert!(winners.len() <= 1, "{case}");

        if candidates.iter().any(|candidate| fits(&wants, candidate)) {
            with_a_fit += 1;
            let (winner, _) = winners.first().unwrap_or_else(|| panic!("nothing picked: {case}"));
            let unbounded = Requirements { driver: None, ..wants.clone() };
            assert!(
                fits(
                    if wants.compatibility == Compatibility::Strict { &wants } else { &unbounded },
                    winner
                ),
                "{case}"
            );
            let a_local_fits =
                candidates.iter().any(|candidate| candidate.is_local() && fits(&wants, candidate));
            assert!(winner.is_local() || !a_local_fits, "{case}");
        }
        let Some((winner, fit)) = winners.first() else { continue };
        fallbacks += usize::from(!fits(&wants, winner));
        assert!(meets_settings(&wants, winner), "{case}");
        let codes: Vec<Code> = fit.targets.iter().map(|target| target.code).collect();
        assert!(
            !codes.is_empty()
                && codes.iter().all(|code| winner.capabilities.contains(&code.arch().capability)),
            "{case}"
        );
        if let Some(driver) =
            wants.driver.filter(|driver| !wants.lenient && release(winner) > *driver)
        {
            let has_cubin =
                |gpu: &Capability| codes.iter().any(|code| code.is_cubin() && code.runs_on(*gpu));
            assert!(release(winner).major == driver.major && driver.major >= 11, "{case}");
            assert!(wants.archs.is_explicit() || wants.gpus.iter().all(has_cubin), "{case}");
        }
    }
    assert!(
        with_a_fit > 1000 && fallbacks > 200,
        "the cases are lopsided: {with_a_fit}, {fallbacks}"
    );
}
