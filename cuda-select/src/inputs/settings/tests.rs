use super::*;

fn read(file: impl AsRef<[u8]>, vars: &[(&str, &str)], local_feature: bool) -> Result<Settings> {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("cuda-platform.toml");
    std::fs::write(&path, file).unwrap();
    let fixed = [(FILE_VARIABLE, path.to_str().unwrap()), ("HOME", "/home/user")];
    Settings::read(
        &fixed.iter().chain(vars).copied().collect(),
        local_feature.then_some(ToolkitSource::Local),
    )
}

fn values(settings: &Settings) -> String {
    let Settings { version, source, archs, channels, offline, home, driver, .. } = settings;
    format!("{version:?} {source} {archs:?} {channels:?} {offline} {home:?} {driver:?}")
}

#[test]
fn variable_beats_file_beats_other_tools_beats_feature() {
    let source = |file, vars| {
        let settings = read(file, vars, true).unwrap();
        (settings.source, settings.provenance(Name::Source).to_string())
    };
    let both = [("CUDA_PLATFORM_SOURCE", "auto"), ("DOCS_RS", "1")];
    assert_eq!(
        source("source = 'managed'", &both),
        (ToolkitSource::Auto, "CUDA_PLATFORM_SOURCE".into())
    );
    assert_eq!(source("source = 'managed'", &both[1..]).0, ToolkitSource::Managed);
    assert_eq!(source("", &both[1..]), (ToolkitSource::None, "DOCS_RS".into()));
    assert_eq!(source("", &[]), (ToolkitSource::Local, "the `local` feature".into()));
}

#[test]
fn settings_as_people_type_them_give_the_clean_result() {
    let clean = "version = \"12.10\"\n\
                 source = \"managed\"\n\
                 archs = \"8.6, 90\"\n\
                 channels = \"conda,pip\"\n\
                 offline = true\n\
                 home = \"/home/user/store\"\n\
                 driver = \"13.0\"\n";
    let expected = values(&read(clean, &[], false).unwrap());
    let wide: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let loose = " Version = 12.10\n\
                 SOURCE = ' Managed '\n\
                 archs = [8.6, 90]\n\
                 channels = ['Conda', 'pip']\n\
                 offline = 1\n\
                 home = '~/store/'\n\
                 driver = 13\n";
    for file in [
        format!("\u{feff}{clean}").into_bytes(),
        clean.replace('\n', "\r\n").into_bytes(),
        wide,
        loose.into(),
    ] {
        assert_eq!(
            values(&read(&file, &[("CUDA_PLATFORM_VERSION", " ")], false).unwrap()),
            expected
        );
    }
    for yes in ["1", "TRUE", "yes", " on"] {
        let vars = [("CUDA_PLATFORM_OFFLINE", yes), ("CUDA_PLATFORM_VERSION", "v12.10")];
        assert_eq!(values(&read(clean.replace("true", "false"), &vars, false).unwrap()), expected);
    }
}

#[test]
fn a_path_in_the_file_is_relative_to_it() {
    let settings = read("root = 'vendor/cuda'", &[], false).unwrap();
    assert_eq!(settings.root, settings.file.map(|file| file.with_file_name("vendor/cuda")));
}

#[test]
fn flags_after_a_compilers_path_stay_as_they_are_written() {
    let settings = read("host_compiler = './g++ -B/opt/./bin/ --sysroot=/'", &[], false).unwrap();
    let path = settings.file.unwrap().with_file_name("g++");
    let expected = format!("{} -B/opt/./bin/ --sysroot=/", path.display());
    assert_eq!(settings.host_compiler.unwrap().to_string(), expected);
}

#[test]
fn other_tools_variables_keep_their_grammars() {
    let archs = |name, value| read("", &[(name, value)], false).unwrap().archs;
    assert_eq!(archs("CUDA_COMPUTE_CAP", "8.6"), "86".parse().unwrap());
    assert_eq!(archs("TORCH_CUDA_ARCH_LIST", "8.6"), "sm_86".parse().unwrap());
    assert_eq!(archs("CUDAARCHS", "OFF"), Archs::native());
    let launcher = |wrapper| read("", &[("RUSTC_WRAPPER", wrapper)], false).unwrap().launcher;
    assert_eq!((launcher("sccache"), launcher("/bin/other")), (Some("sccache".into()), None));
    let overridden = read("launcher = 'none'", &[("RUSTC_WRAPPER", "sccache")], false).unwrap();
    assert_eq!(overridden.launcher, None);
}

#[test]
fn bad_settings_name_the_cause() {
    for (file, expected) in [
        ("verison = '12.4'", "did you mean `version`?"),
        ("\n\nversion = 12.4.1", "cuda-platform.toml:3: "),
        ("[cuda]\nversion = '12'", "under no heading"),
        ("version = ['12.4', '12.6']", "must be a single value"),
        ("version = '12.4, 12.6'", "could be a range or a list"),
        ("version = '12'\nVERSION = '13'", "is set twice"),
        ("version = '12'\nversion = '13'", "cuda-platform.toml:2: duplicate key"),
        ("version\u{a0}= '12'", "the character U+00A0"),
        ("# é\nversion = “12”", "the character U+201C"),
        ("version = '12'\rarchs = 90\r", "LF or CRLF"),
        ("```toml\nversion = '12'\n```", "backquotes"),
        (r#"home = "C:\Users""#, "in single quotes"),
        ("[crate.mine]", "`[crates.NAME]`"),
        ("version = 0x10", "must be a single value"),
        ("archs = [[86]]", "must be a word or a list of words"),
        (&format!("archs = {}", "[".repeat(100_000)), "cuda-platform.toml:1: "),
        ("driver_timeout = 'soon'", "takes a number of seconds"),
        ("source = 'manged'", "did you mean `managed`?"),
        ("driver = '550.54.14'", "the driver's own number"),
        ("driver = 12040", "write 12.4"),
        ("archs = 'sm_8x'", "`sm_8x` is not an architecture"),
        ("cache_limit = 'lots'", "takes a size such as"),
        ("root = \"/a\\ncargo::rustc-cfg=x\"", "has a line break"),
        (&"#".repeat(2 << 20), "larger than 1 MiB"),
    ] {
        let error = read(file, &[], false).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
        assert_eq!(error.kind(), ErrorKind::Setting);
    }
    let error = read("", &[("CUDA_PLATFORM_ROOT", "cuda")], false).unwrap_err().to_string();
    assert!(
        error.contains("(from CUDA_PLATFORM_ROOT)") && error.contains("relative path"),
        "{error}"
    );
}

#[test]
fn a_misspelt_variable_earns_a_warning() {
    let vars = [
        ("CUDA_PLATFORM_ARCH", "90"),
        ("CUDA_PLATFORM_TAG", "13.0"),
        ("CUDA_PLATFORM_BACKENDS", "cpu"),
    ];
    let notes = read("", &vars, false).unwrap().notes;
    assert_eq!(
        notes,
        ["CUDA_PLATFORM_ARCH is not a setting and is ignored; did you mean CUDA_PLATFORM_ARCHS?"]
    );
}

#[test]
fn credentials_are_never_shown() {
    for mirror in [
        "https://me:hunter2@localhost/cuda/",
        "http://me:a/b@hunter2@localhost",
        "https://localhost/?token=hunter2",
    ] {
        let shown =
            format!("{:?}", read("", &[("CUDA_PLATFORM_MIRROR", mirror)], false).unwrap().shown());
        assert!(shown.contains("://localhost") && !shown.contains("hunter2"), "{shown}");
    }
    for file in [
        "mirror = 'ftp://me:hunter2@localhost'",
        "mirror = https://me:hunter2@localhost",
        "mirror = 'me:hunter2@localhost'",
    ] {
        assert!(!read(file, &[], false).unwrap_err().to_string().contains("hunter2"), "{file}");
    }
}

#[test]
fn an_at_sign_in_a_mirrors_path_or_query_is_not_taken_for_credentials() {
    for (url, base, user, query) in [
        ("https://localhost/cuda@v1/", "https://localhost/cuda@v1", None, None),
        ("http://nexus:8081/a@b.c", "http://nexus:8081/a@b.c", None, None),
        ("http://[::1]/?who=me@a.test", "http://[::1]", None, Some("who=me@a.test")),
        ("https://me:pw@a.test/x@y?k=@", "https://a.test/x@y", Some("me:pw"), Some("k=@")),
        ("https://me@a.test:p/w@b.test/x@y", "https://b.test/x@y", Some("me@a.test:p/w"), None),
        ("https://me:p@ss/w@nexus", "https://nexus", Some("me:p@ss/w"), None),
    ] {
        let mirror = read("", &[("CUDA_PLATFORM_MIRROR", url)], false).unwrap().mirror;
        let [user, query] = [user, query].map(|part: Option<&str>| part.map(str::to_owned));
        assert!(mirror == Some(Mirror::Url { base: base.to_owned(), user, query }), "{url}");
    }
}

#[test]
fn a_plain_version_allows_that_version_only() {
    let allows =
        |pin: &str, version: &str| pin.parse::<Pin>().unwrap().matches(version.parse().unwrap());
    assert!(
        allows("12.4", "12.4.1")
            && allows("12", "12.9")
            && allows(">=12.4, <13", "12.6.3")
            && allows("12.x", "12.1")
    );
    assert!(!allows("12.4", "12.9.1") && !allows("12.4.1", "12.4.0") && !allows("12.4.1", "12.4"));
}
