//! `pin`, and `fetch` ahead of an offline build.

use std::os::unix::fs::{MetadataExt, chown, symlink};

use cuda_platform_tests::{Driver, Machine, Outcome, Project, assert_contains, write};

use crate::{command, inside, json, read};

const POINTER: &str = "CUDA_PLATFORM_CONFIG = { value = \"cuda-platform.toml\", relative = true }";

#[test]
fn after_pin_and_fetch_a_build_works_offline() {
    let mut project = Project::fixture("bare");
    project.own_home();
    inside(&project, "pin 13.2").success();
    project.set("CUDA_PLATFORM_OFFLINE", "1");
    assert_contains(project.cargo("build").failure(), "run `cargo cuda-platform fetch`");
    assert_contains(inside(&project, "fetch").failure(), "without CUDA_PLATFORM_OFFLINE");

    // The project's own `offline` is for its builds, and does not stop a fetch.
    project.unset("CUDA_PLATFORM_OFFLINE");
    let file = project.dir().join("cuda-platform.toml");
    write(&file, read(&file) + "offline = true\n");
    let fetched = inside(&project, "fetch").success();
    assert_contains(&fetched.stderr, "Downloading CUDA 13.2.");
    assert_contains(&fetched.stdout, "(managed) is ready at");
    assert!(!inside(&project, "fetch").success().stderr.contains("Downloading"));

    project.set("CUDA_PLATFORM_OFFLINE", "1");
    assert_contains(project.cargo("run --offline").success().stdout, "13.2 managed");
}

/// A folder that is in no project, and a machine with an empty store.
struct Folder(Machine, tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let mut machine = Machine::bare();
        machine.own_home();
        machine.pretend_to_have("micromamba");
        Self(machine, tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.1.path().join(name)
    }

    fn run(&self, dir: &str, args: &str) -> Outcome {
        Outcome::of(&mut command(&self.0, &self.path(dir), args))
    }
}

#[test]
fn comments_keys_and_line_ends_are_kept() {
    let folder = Folder::new();
    let (settings, config) = (folder.path("cuda-platform.toml"), folder.path(".cargo/config.toml"));
    write(&settings, "\u{feff}# Ours.\r\nVersion = 12.10  # Why.\r\narchs = [80, 90]\r\n");
    write(&config, "# Aliases.\n[alias]\nb = \"build\"\n\n[env]\nOTHER = \"1\" # Stays.\n");
    folder.run("", "pin v12.9").success();
    assert_eq!(
        read(&settings),
        "\u{feff}# Ours.\r\nVersion = \"12.9\"  # Why.\r\narchs = [80, 90]\r\n"
    );
    let expected =
        format!("# Aliases.\n[alias]\nb = \"build\"\n\n[env]\nOTHER = \"1\" # Stays.\n{POINTER}\n");
    assert_eq!(read(&config), expected);

    write(&settings, "# Only a comment.\n");
    folder.run("", "pin >=12.4,<13").success();
    assert_eq!(read(&settings), "# Only a comment.\nversion = \">=12.4, <13\"\n");
    assert_eq!(read(&config), expected);
}

#[test]
fn a_file_keeps_its_owner_and_its_links() {
    let folder = Folder::new();
    let (link, file) = (folder.path("cuda-platform.toml"), folder.path("shared.toml"));
    symlink("shared.toml", &link).unwrap();
    folder.run("", "pin 13.0").success();
    assert!(link.is_symlink());
    assert_eq!(read(&file), "version = \"13.0\"\n");

    // Only root can give a file away, and only under root would it get another owner.
    let _ = chown(&file, Some(4242), Some(4243));
    let owner = || file.metadata().map(|it| (it.uid(), it.gid())).unwrap();
    let before = owner();
    folder.run("", "pin 13.1").success();
    assert_eq!(owner(), before);

    std::fs::hard_link(&file, folder.path("second.toml")).unwrap();
    folder.run("", "pin 13").success();
    assert_eq!(read(folder.path("second.toml")), "version = \"13\"\n");
}

#[test]
fn with_no_version_the_present_choice_is_pinned_for_the_whole_workspace() {
    let mut folder = Folder::new();
    write(&folder.path("Cargo.toml"), "[workspace]\nmembers = [\"app\"]\nresolver = \"3\"");
    write(&folder.path("app/Cargo.toml"), "[package]\nname = \"app\"\nedition = \"2024\"");
    write(&folder.path("app/src/lib.rs"), "");
    folder.0.install(&Driver::new("13.0", &[70]));
    folder.run("app/src", "pin").success();
    assert_eq!(read(folder.path("cuda-platform.toml")), "version = \"12.9\"\n");
    assert_eq!(read(folder.path(".cargo/config.toml")), format!("[env]\n{POINTER}\n"));

    folder.0.install(&Driver::new("13.0", &[90]));
    assert_eq!(json(&folder.run("app", "explain --json"))["tag"], "12.9");
    folder.0.set("CUDA_PLATFORM_VERSION", "13.0");
    assert_contains(
        folder.run("app", "pin 12.8").success(),
        "no effect while CUDA_PLATFORM_VERSION is set",
    );
}

#[test]
fn the_file_that_the_project_points_to_is_used() {
    let folder = Folder::new();
    let config = "[env.CUDA_PLATFORM_CONFIG]\nvalue = \"etc/cuda.toml\"\nrelative = true\n";
    write(&folder.path(".cargo/config.toml"), config);
    folder.run("", "pin 13").success();
    assert_eq!(read(folder.path("etc/cuda.toml")), "version = \"13\"\n");
    assert_eq!(read(folder.path(".cargo/config.toml")), config);
    assert!(!folder.path("cuda-platform.toml").exists());
}

#[test]
fn a_refused_pin_writes_nothing() {
    for (file, text, args, expected) in [
        ("cuda-platform.toml", "archs = 90\n", "pin 12.7", "matches version 12.7"),
        ("cuda-platform.toml", "archs = [\n", "pin 13.0", "cuda-platform.toml:"),
        ("cuda-platform.toml", "arch = 90\n", "pin 13.0", "did you mean `archs`?"),
        (".cargo/config.toml", "env = 1\n", "pin 13.0", "is not a table"),
        (
            ".cargo/config.toml",
            "env.CUDA_PLATFORM_CONFIG = \"a.toml\"\n",
            "pin 13.0",
            "relative = true",
        ),
    ] {
        let folder = Folder::new();
        write(&folder.path(file), text);
        let refused = folder.run("", args).failure();
        assert_contains(&refused, expected);
        assert_contains(&refused, "hint: ");
        assert_eq!(
            cuda_platform_core::files::walk(folder.1.path()).unwrap(),
            [std::path::Path::new(file)]
        );
        assert_eq!(read(folder.path(file)), text);
    }
}

#[test]
fn a_settings_file_that_powershell_wrote_is_pinned_as_the_clean_one_is() {
    let project = crate::sync::stranger();
    let wide = "\u{feff}# für uns\r\narchs = '80'\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    project.write("cuda-platform.toml", Vec::from_iter(wide));
    inside(&project, "pin 13.0").success();
    let pinned = read(project.dir().join("cuda-platform.toml"));
    assert_eq!(pinned, "# für uns\r\narchs = '80'\r\nversion = \"13.0\"\r\n");
}
