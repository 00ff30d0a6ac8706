//! What a user has configured for their own environments does not bear on our installs.
//!
//! The clients are real. Their index or channel is a folder with one small package.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use cuda_platform_tests::installs::{conda_packages, installed};
use cuda_platform_tests::{Machine, Outcome, assert_contains, notes, write, write_script};

use crate::mirror::{Mirror, RELEASE};

const HEADER: &str = "#define CUDA_VERSION 13000\n";

/// A machine whose `PATH` has only what a test links into it.
struct Rig {
    machine: Machine,
    home: PathBuf,
    python: PathBuf,
}

impl Rig {
    fn new(channel: &str) -> Self {
        let Mirror { mut machine, home, .. } = Mirror::new();
        let mut ask = machine.command("python3");
        let python = Outcome::of(ask.args(["-c", "import sys; print(sys.executable)"])).success();
        let (bin, user) = (machine.path("bin"), machine.path("user"));
        [&bin, &user].iter().for_each(|dir| fs::create_dir(dir).unwrap());
        machine.set("CUDA_PLATFORM_CHANNELS", channel).set("PATH", bin).set("HOME", user);
        machine.unset("XDG_CONFIG_HOME").unset("XDG_CACHE_HOME").unset("XDG_DATA_HOME");
        Self { machine, home, python: python.stdout.trim().into() }
    }

    /// A rig where pip and uv find one wheel, and no index.
    fn with_wheel() -> Self {
        let mut rig = Self::new("pip");
        let (top, info) = (rig.machine.path("wheel"), "tiny-1.0.dist-info");
        let files = [
            ("nvidia/cu13/include/cuda.h".to_owned(), HEADER),
            ("nvidia/cu13/lib/libcudart.so.13".to_owned(), ""),
            ("nvidia/cu13/LICENSE".to_owned(), ""),
            (format!("{info}/METADATA"), "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n"),
            (format!("{info}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"),
            (format!("{info}/RECORD"), ""),
        ];
        files.iter().for_each(|(path, text)| write(&top.join(path), text));
        let record: String = files.iter().map(|(path, _)| format!("{path},,\n")).collect();
        write(&top.join(info).join("RECORD"), record);
        let wheel = rig.machine.path("index/tiny-1.0-py3-none-any.whl");
        let hash = rig.pack("zipfile", &wheel, &top, ["nvidia", info]);
        rig.pin(&format!("[pip linux-x86_64]\n{RELEASE} runtime tiny 1.0 - 1 {hash}\n"));
        let index = rig.machine.path("index");
        rig.machine.set("PIP_NO_INDEX", "1").set("PIP_FIND_LINKS", &index);
        rig.machine.set("UV_OFFLINE", "1").set("UV_FIND_LINKS", &index);
        rig
    }

    /// A rig with one package for each of two platforms in the folder `channels/<name>`.
    fn with_channel(name: &str) -> Self {
        let rig = Self::new("conda");
        let (top, channel) = (rig.machine.path("package"), rig.machine.path("channels").join(name));
        write(&top.join("include/cuda.h"), HEADER);
        write(&top.join("lib/libcudart.so.13"), "");
        write(&top.join("info/files"), "include/cuda.h\nlib/libcudart.so.13\n");
        write(&channel.join("noarch/repodata.json"), r#"{"packages": {}}"#);
        let mut rows = String::new();
        for (subdir, platform, build) in
            [("linux-64", "linux-x86_64", "x86"), ("linux-aarch64", "linux-sbsa", "arm")]
        {
            let record = format!(
                r#""name": "tiny", "version": "1.0", "build": "{build}", "build_number": 0,
                   "subdir": "{subdir}", "depends": [], "constrains": ["__cuda >=13"]"#
            );
            write(&top.join("info/index.json"), format!("{{{record}}}"));
            let file = format!("tiny-1.0-{build}.tar.bz2");
            let archive = channel.join(subdir).join(&file);
            let hash = rig.pack("tarfile", &archive, &top, ["info", "include", "lib"]);
            let size = archive.metadata().unwrap().len();
            write(
                &archive.with_file_name("repodata.json"),
                format!(
                    r#"{{"packages": {{"{file}": {{{record}, "sha256": "{hash}", "size": {size}}}}}}}"#
                ),
            );
            rows += &format!("[conda {platform}]\n{RELEASE} runtime tiny 1.0 {build} 1 {hash}\n");
        }
        rig.pin(&rows);
        rig
    }

    /// Packs `members` of `top` with one of Python's modules, and gives the archive's hash.
    fn pack<const N: usize>(
        &self,
        with: &str,
        to: &Path,
        top: &Path,
        members: [&str; N],
    ) -> String {
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        let mut python = Command::new(&self.python);
        Outcome::of(python.current_dir(top).args(["-m", with, "-c"]).arg(to).args(members))
            .success();
        Outcome::of(Command::new("sha256sum").arg(to)).success().stdout[..64].to_owned()
    }

    fn pin(&self, rows: &str) {
        write(&self.machine.path("rows.tsv"), rows);
    }

    fn link(&self, name: &str, program: &Path) {
        symlink(program, self.machine.path("bin").join(name)).unwrap();
    }

    /// Gives the machine a `pip` that runs the shell commands `first`, and then the real one.
    fn add_pip(&self, first: &str) {
        let body = format!("{first}\nexec '{}' -m pip \"$@\"", self.python.display());
        write_script(&self.machine.path("bin/pip"), &body);
    }

    fn add_uv(&self) {
        self.link("uv", &installed("uv", "pip install uv --target \"$DIR\"").join("bin/uv"));
    }

    /// Asserts that an install into an empty store succeeds without a warning.
    #[track_caller]
    fn assert_installs(&self) -> PathBuf {
        let _ = fs::remove_dir_all(&self.home);
        let selection = self.machine.resolve(&[]).unwrap();
        assert_eq!(notes(&selection), "");
        let header = selection.toolkit.unwrap().root().join("include/cuda.h");
        assert_eq!(fs::read_to_string(&header).unwrap(), HEADER);
        header
    }
}

#[test]
fn pips_settings_for_the_users_environments_are_overridden() {
    let mut rig = Rig::with_wheel();
    rig.add_pip("");
    let (other, theirs) = (rig.machine.path("other.txt"), rig.machine.path("theirs"));
    write(&other, "tiny==2\n");
    let (other, dir) = (other.to_str().unwrap(), theirs.to_str().unwrap());
    let settings = [
        ("constraint", other),
        ("requirement", other),
        ("prefix", dir),
        ("root", dir),
        ("target", dir),
        ("user", "1"),
        ("require-venv", "1"),
        ("dry-run", "1"),
        ("no-binary", ":all:"),
        ("global-option", "build_ext"),
        ("no-require-hashes", "1"),
        ("report", dir),
    ];
    let lines: String = settings.iter().map(|(key, value)| format!("{key} = {value}\n")).collect();
    write(&rig.machine.path("user/.config/pip/pip.conf"), format!("[global]\n{lines}"));
    rig.machine.set("PYTHONWARNINGS", "error").set("PYTHONINSPECT", "1");
    for (key, value) in settings {
        rig.machine.set(&format!("PIP_{}", key.to_uppercase().replace('-', "_")), value);
    }
    rig.assert_installs();
    assert!(!theirs.exists());
}

#[test]
fn uvs_settings_are_overridden_and_a_missing_python_is_named() {
    let mut rig = Rig::with_wheel();
    rig.add_uv();
    let error = rig.machine.resolve(&[]).unwrap_err().to_string();
    assert_contains(&error, "only if it finds a Python (`uv python install`): uv failed: error: ");
    assert!(!error.contains("network"), "{error}");

    rig.link("python3", &rig.python);
    let (other, theirs) = (rig.machine.path("other.txt"), rig.machine.path("theirs"));
    write(&other, "tiny==2\n");
    let lists =
        ["constraint", "override"].map(|list| format!("{list}-dependencies = ['tiny==2']\n"));
    let others = "exclude-dependencies = ['tiny']\nlink-mode = 'symlink'\npip.python = '3.99'\n\
                  no-binary = true\npython-preference = 'only-managed'\n";
    write(&rig.machine.path("user/.config/uv/uv.toml"), lists.concat() + others);
    rig.machine
        .set("UV_LINK_MODE", "symlink")
        .set("UV_PYTHON", "3.99")
        .set("UV_WORKING_DIR", theirs);
    rig.machine.set("UV_CONSTRAINT", &other).set("UV_OVERRIDE", &other);
    assert!(!rig.assert_installs().is_symlink());
}

#[test]
fn the_next_client_is_tried_and_each_gives_its_own_reason() {
    let rig = Rig::with_wheel();
    // What a pip does that lacks one of our options.
    rig.add_pip("set -- \"$@\" --from-the-future");
    rig.add_uv();
    rig.link("python3", &rig.python);
    rig.assert_installs();

    fs::remove_dir_all(&rig.home).unwrap();
    fs::remove_file(rig.machine.path("index/tiny-1.0-py3-none-any.whl")).unwrap();
    let error = rig.machine.resolve(&[]).unwrap_err();
    assert_contains(&error, "pip failed: no such option: --from-the-future; uv failed: ");
    assert_contains(&error, "tiny was not found");
}

#[test]
fn a_licence_that_a_wheel_keeps_beside_its_headers_is_filed_with_the_others() {
    let rig = Rig::with_wheel();
    rig.add_pip("");
    assert!(rig.assert_installs().with_file_name("../licenses/tiny/LICENSE").is_file());
}

fn conda_settings_are_overridden(name: &str, program: &Path) {
    let mut rig = Rig::with_channel("mirror");
    rig.link(name, program);
    let (channels, cache) = (rig.machine.path("channels"), rig.machine.path("cache"));
    rig.machine.set("CONDA_PKGS_DIRS", cache).set("CONDA_OVERRIDE_CUDA", "12.4");
    // With this alias, conda-forge by name is a folder that does not exist.
    rig.machine.set("CONDA_SOFTLINK", "true");
    let configure = |channel: &str, may_override: bool| {
        let settings = format!(
            "channel_alias: file://{}\ndefault_channels: []\nchannels: ['{channel}']\n\
             create_default_packages: [other]\npinned_packages: [tiny=2]\nalways_softlink: true\n\
             dry_run: true\ndownload_only: true\njson: true\nrepodata_fns: [current_repodata.json]\n\
             override_channels_enabled: {may_override}\n",
            channels.display()
        );
        write(&rig.machine.path("user/.condarc"), settings);
    };
    configure(&format!("file://{}/mirror", channels.display()), true);
    let header = rig.assert_installs().symlink_metadata().unwrap();
    assert!(header.is_file() && header.nlink() == 2, "only the store has the file");
    rig.machine.resolve_for("aarch64-unknown-linux-gnu", &[]).unwrap();

    for may_override in [true, false] {
        configure("mirror", may_override);
        rig.assert_installs();
    }

    fs::rename(channels.join("mirror"), channels.join("conda-forge")).unwrap();
    configure("conda-forge", true);
    rig.pin(&format!(
        "[conda linux-x86_64]\n{RELEASE} runtime absent 1.0 0 1 {}\n",
        "0".repeat(64)
    ));
    let error = rig.machine.resolve(&[]).unwrap_err();
    assert_contains(&error, &format!("conda: {name} failed: "));
    assert_contains(&error, " absent");
}

#[test]
#[ignore = "needs micromamba"]
fn tools_micromambas_settings_are_overridden_and_its_mirror_is_used() {
    conda_settings_are_overridden(
        "micromamba",
        &Machine::bare().env().which("micromamba").unwrap(),
    );
}

#[test]
#[ignore = "needs micromamba"]
fn tools_condas_and_mambas_settings_are_overridden_and_their_mirror_is_used() {
    let prefix = conda_packages("conda", "conda mamba");
    for name in ["conda", "mamba"] {
        conda_settings_are_overridden(name, &prefix.join("bin").join(name));
    }
}
