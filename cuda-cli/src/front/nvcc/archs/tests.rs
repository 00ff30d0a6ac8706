use super::*;

const TWO: &str = "sm_80 sm_90 compute_90";
const SM_80: &str = "-gencode=arch=compute_80,code=sm_80";
const HOPPER: &str = "-gencode=arch=compute_90,code=sm_90 -gencode=arch=compute_90,code=compute_90";

fn applied(targets: &str, args: &[&str], env: &[(&str, &str)]) -> Invocation {
    let targets: Vec<Target> = targets.split(' ').map(|target| target.parse().unwrap()).collect();
    let config = FrontConfig::example(targets);
    let mut invocation = Invocation::new("nvcc", args).unwrap();
    invocation.env = env.iter().map(|(name, value)| (name.into(), value.into())).collect();
    apply(&config, &mut invocation);
    invocation
}

fn line(package: &str, targets: &str, line: &str) -> String {
    let args: Vec<_> = line.split(' ').collect();
    let args = applied(targets, &args, &[("CARGO_PKG_NAME", package)]).args;
    args.join(OsStr::new(" ")).into_string().unwrap()
}

#[test]
fn native_means_the_resolved_architectures_in_every_spelling() {
    for native in ["-arch=native", "--gpu-architecture native", "-arch=sm_75 -arch native"] {
        let resolved = line("any", TWO, &format!("-c {native} a.cu"));
        assert_eq!(resolved, format!("-c {SM_80} {HOPPER} a.cu"));
    }
    assert_eq!(line("any", TWO, "-arch=native -cubin"), format!("{SM_80} -cubin"));
    assert_eq!(
        line("any", TWO, "-arch=native -ptx"),
        "-gencode=arch=compute_80,code=compute_80 -ptx"
    );
    let appended = applied(TWO, &["-c"], &[("NVCC_APPEND_FLAGS", "-DA=\"b  c\" -arch=native")]);
    assert_eq!(
        appended.env[OsStr::new("NVCC_APPEND_FLAGS")],
        *format!("-DA=\"b  c\" {SM_80} {HOPPER}")
    );
}

#[test]
fn a_listed_package_gets_the_other_architectures() {
    for asked in [SM_80, "--gpu-architecture=sm_80", "-gencode arch=compute_80,code=[sm_80]"] {
        assert_eq!(line("listed", TWO, &format!("{asked} -c")), format!("{asked} {HOPPER} -c"));
    }
}

#[test]
fn a_suffix_stays_on_machine_code_and_leaves_ptx_that_newer_gpus_need() {
    let (targets, asked) = ("sm_90 compute_90 sm_120", "-gencode=arch=compute_90a,code=sm_90a");
    assert_eq!(
        line("listed", targets, &format!("{asked} -c")),
        format!("{asked} -gencode=arch=compute_120,code=sm_120 -c")
    );
    assert_eq!(
        line("listed", targets, &format!("{asked} --ptx")),
        "-gencode=arch=compute_90,code=compute_90 --ptx"
    );
}

#[test]
fn one_architecture_gets_the_ptx_that_was_promised() {
    let with_ptx = format!("{SM_80} -gencode=arch=compute_80,code=compute_80 -c");
    assert_eq!(line("listed", "sm_80 compute_80", &format!("{SM_80} -c")), with_ptx);
    let plain = "-gencode=arch=compute_90,code=compute_90 -ptx";
    assert_eq!(line("listed", "sm_90 compute_90", "-arch=sm_90a -ptx"), plain);
}

#[test]
fn other_commands_are_left_alone() {
    for (package, targets, command) in [
        ("unlisted", TWO, "-arch=sm_80 -c"),
        ("listed", "sm_80 compute_80", "-arch=sm_80 -c"),
        ("listed", "sm_90", "-arch=sm_90a -ptx"),
        ("listed", TWO, "-arch=sm_80 -ptx"),
        ("listed", TWO, "-arch=sm_80 -cubin"),
        ("listed", TWO, "-arch=sm_90a -c"),
        ("listed", TWO, "-arch=compute_80 -code=sm_86 -c"),
        ("listed", TWO, "-arch=native -arch=sm_75 -c"),
        ("listed", TWO, "-Xptxas -arch=native --lib a.o"),
        ("listed", TWO, "-c -arch"),
    ] {
        assert_eq!(line(package, targets, command), command);
    }
}

#[test]
fn any_command_keeps_its_other_arguments_and_is_changed_only_once() {
    const OTHERS: [&str; 7] = ["-c", "-ptx", "-cubin", "-Xptxas=-v", "a b.cu", "=", ""];
    const ARCHS: [&str; 7] = [
        "-arch=native",
        "-arch=sm_80",
        "-arch=",
        "-code=sm_80",
        "-gencode=arch=compute_80,code=",
        "-gencode=arch=compute_80,code=\"sm_80,compute_80\"",
        SM_80,
    ];
    let mut rng = fastrand::Rng::with_seed(11);
    let env = [("CARGO_PKG_NAME", "listed")];
    for _ in 0..5000 {
        let words = [OTHERS, ARCHS].concat();
        let args: Vec<&str> =
            (0..rng.usize(..6)).map(|_| words[rng.usize(..words.len())]).collect();
        let changed = applied(TWO, &args, &env).args;
        let changed: Vec<&str> = changed.iter().map(|arg| arg.to_str().unwrap()).collect();
        let is_other = |arg: &&&str| OTHERS.contains(arg);
        assert!(args.iter().filter(is_other).eq(changed.iter().filter(is_other)), "{args:?}");
        assert_eq!(applied(TWO, &changed, &env).args, changed, "{args:?}");
    }
}
