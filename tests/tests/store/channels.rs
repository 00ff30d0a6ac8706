//! Each channel delivers a toolkit, and passes to the next when it cannot.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::{Command, Stdio};

use cuda_platform_build::{Component, ErrorKind, Origin};
use cuda_platform_core::files::walk;
use cuda_platform_select::{Location, Store};
use cuda_platform_tests::installs::installed;
use cuda_platform_tests::{Driver, HOST, Machine, Outcome, assert_contains, write, write_script};

use crate::mirror::Mirror;
use crate::server::{Behaviour, Server};

fn copy_matching(from: &Path, to: &Path, wanted: impl Fn(&str) -> bool) {
    for file in walk(from).unwrap().iter().filter(|file| wanted(file.to_str().unwrap())) {
        fs::create_dir_all(to.join(file).parent().unwrap()).unwrap();
        fs::copy(from.join(file), to.join(file)).unwrap();
    }
}

#[test]
#[ignore = "needs xz and curl"]
fn tools_nvidias_archives_make_a_toolkit_that_compiles() {
    let real = Machine::bare()
        .set("CUDA_PLATFORM_VERSION", "13.0")
        .resolve(&["kernels"])
        .unwrap()
        .toolkit
        .unwrap();
    let mut mirror = Mirror::new();
    let is_cccl = |file: &str| file.starts_with("include/cccl/") || file.starts_with("include/nv/");
    type Holds<'a> = &'a dyn Fn(&str) -> bool;
    let parts: [(&str, &str, Holds<'_>); 4] = [
        ("runtime", "cuda_cudart", &|file| {
            file.starts_with("lib/libcuda")
                || file.starts_with("include/") && !is_cccl(file) && !file.contains("/crt/")
        }),
        ("runtime", "cuda_crt", &|file| file.starts_with("include/crt/")),
        ("nvcc", "cuda_nvcc", &|file| file.starts_with("bin/") && !file.ends_with("nvlink")),
        ("nvcc", "libnvvm", &|file| file.starts_with("nvvm/") && file != "nvvm/lib64"),
    ];
    for (component, package, wanted) in parts {
        mirror.pack(component, package, |top| copy_matching(real.root(), top, wanted));
    }
    let server = Server::of(&mirror.dir);
    mirror.machine.set("CUDA_PLATFORM_MIRROR", format!("http://{}/", server.address));

    // Only the test compile can show that a toolkit put together from parts lacks one.
    assert_contains(mirror.machine.resolve(&["kernels"]).unwrap_err(), "nv/target");
    mirror.pack("runtime", "cccl", |top| copy_matching(real.root(), top, is_cccl));
    let selection = mirror.machine.resolve(&["kernels"]).unwrap();
    assert!(selection.host_compiler.is_some() && selection.toolkit.unwrap().has(Component::Nvcc));
    assert_eq!(server.requests().len(), 5, "each archive is downloaded once");
    assert!(Store::in_home(&mirror.home).verify().is_empty());
}

#[test]
#[ignore = "needs xz"]
fn tools_cutensors_archive_gives_the_library_of_the_toolkits_major() {
    let mut mirror = Mirror::tiny();
    mirror.pack("cublas", "libcublas", |top| {
        ["libcublas.so.13", "libcublasLt.so.13"]
            .iter()
            .for_each(|name| write(&top.join("lib").join(name), ""))
    });
    mirror.pack("cutensor", "libcutensor", |top| {
        write(
            &top.join("include/cutensor.h"),
            "#define CUTENSOR_MAJOR 2\n#define CUTENSOR_MINOR 2\n#define CUTENSOR_PATCH 0\n",
        );
        ["12", "13"]
            .iter()
            .for_each(|major| write(&top.join(format!("lib/{major}/libcutensor.so.2")), major));
    });
    mirror.machine.set("CUDA_PLATFORM_CUTENSOR_VERSION", "2.2");
    let toolkit = mirror.machine.resolve(&["cutensor"]).unwrap().toolkit.unwrap();
    assert_eq!(fs::read_to_string(toolkit.library(Component::Cutensor).unwrap()).unwrap(), "13");
}

#[test]
#[ignore = "needs xz"]
fn tools_nothing_in_an_archive_lands_outside_its_folder() {
    type Pack = fn(&mut Mirror, &Path);
    let climbing: Pack = |mirror, _| {
        let source = mirror.machine.path("escaped");
        write(&source, "");
        mirror.add("runtime", "odd", |archive| {
            let rename = "--transform=s,.*,top/../../../../../../../outside/escaped,";
            Outcome::of(Command::new("tar").args(["-P", rename, "-cJf"]).arg(archive).arg(&source))
                .success();
        });
    };
    let linking: Pack = |mirror, outside| {
        mirror.pack("runtime", "odd", |top| symlink(outside, top.join("share")).unwrap());
        mirror.pack("runtime", "later", |top| write(&top.join("share/escaped"), ""));
    };
    for (pack, expected) in
        [(climbing, "tar failed"), (linking, "is not a file inside the package")]
    {
        let mut mirror = Mirror::tiny();
        let outside = mirror.machine.path("outside");
        fs::create_dir(&outside).unwrap();
        pack(&mut mirror, &outside);
        assert_contains(mirror.machine.resolve(&[]).unwrap_err(), expected);
        assert_eq!(walk(&outside).unwrap().len(), 0);
        mirror.assert_nothing_half_written();
    }
}

#[test]
#[ignore = "needs xz and curl"]
fn tools_a_mirrors_credentials_reach_the_server_and_nothing_else() {
    let mut mirror = Mirror::tiny();
    let server = Server::of(&mirror.dir);
    mirror
        .machine
        .set("CUDA_PLATFORM_MIRROR", format!("http://me:hunter2@{}?key=hunter2", server.address))
        .set("CUDA_PLATFORM_LOG", "1");
    server.behave(Behaviour::Refuse);
    let refused = Outcome::of(&mut mirror.resolver()).failure().to_string();
    assert!(
        refused.contains("403")
            && refused.contains("cuda-platform: installing")
            && !refused.contains("hunter2"),
        "{refused}"
    );

    server.behave(Behaviour::Honest);
    assert!(!mirror.machine.resolve(&[]).unwrap().encode().unwrap().contains("hunter2"));
    assert_contains(&server.requests()[0], "?key=hunter2 ");
    assert_contains(&server.requests()[0], "Authorization: Basic bWU6aHVudGVyMg==");
}

#[test]
#[ignore = "needs xz, curl and openssl"]
fn tools_cargos_proxy_and_certificates_apply() {
    let mut mirror = Mirror::tiny();
    let proxy = Server::of(&mirror.dir);
    // Nothing listens on that port, so only the proxy can answer.
    mirror
        .machine
        .set("CUDA_PLATFORM_MIRROR", "http://127.0.0.1:1")
        .set("CARGO_HTTP_PROXY", &proxy.address)
        .unset("NO_PROXY")
        .unset("no_proxy");
    mirror.assert_installs();
    assert_contains(&proxy.requests()[0], "GET http://127.0.0.1:1/cuda/");

    let mut mirror = Mirror::tiny();
    let openssl = |args: &str| {
        let mut command = Command::new("openssl");
        command.current_dir(&mirror.dir).args(args.split(' '));
        command
    };
    Outcome::of(&mut openssl(
        "req -x509 -newkey ed25519 -nodes -keyout key.pem -out ca.pem -subj /CN=test -addext \
         subjectAltName=IP:127.0.0.1",
    ))
    .success();
    let mut server = openssl("s_server -accept 127.0.0.1:0 -key key.pem -cert ca.pem -WWW")
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines().map_while(Result::ok);
    let address = lines.find_map(|line| Some(line.strip_prefix("ACCEPT ")?.to_owned())).unwrap();
    mirror
        .machine
        .set("CUDA_PLATFORM_MIRROR", format!("https://{address}"))
        .unset("CARGO_HTTP_CAINFO");
    let untrusted = mirror.machine.resolve(&[]);
    let trusted = mirror.machine.set("CARGO_HTTP_CAINFO", mirror.dir.join("ca.pem")).resolve(&[]);
    server.kill().and_then(|()| server.wait()).unwrap();
    assert_contains(untrusted.unwrap_err(), "certificate");
    trusted.unwrap();
}

#[test]
#[ignore = "needs xz"]
fn tools_a_failing_channel_passes_to_the_next_and_the_error_lists_each() {
    let mut mirror = Mirror::tiny();
    let bin = mirror.machine.path("bin");
    write_script(&bin.join("pip"), "echo 'ERROR: no route to the index' >&2; exit 1");
    for program in ["tar", "xz"] {
        symlink(mirror.machine.env().which(program).unwrap(), bin.join(program)).unwrap();
    }
    mirror
        .machine
        .set("PATH", &bin)
        .set("CUDA_PLATFORM_CHANNELS", "pip,conda,nvidia")
        .set("CUDA_PLATFORM_VERSION", "13.0");
    let notes = mirror.machine.resolve(&[]).unwrap().notes;
    let notes: Vec<String> = notes.into_iter().map(|note| note.text).collect();
    assert_eq!(
        notes,
        ["CUDA 13.0 from pip was passed over: pip failed: ERROR: no route to the index"]
    );

    fs::remove_dir_all(&mirror.home).unwrap();
    fs::remove_file(bin.join("tar")).unwrap();
    let error = mirror.machine.unset("CUDA_PLATFORM_VERSION").resolve(&[]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NoToolkit);
    for reason in [
        "pip: pip failed: ERROR: no route",
        "pip: not tried",
        "conda: none of micromamba",
        "nvidia: tar is not on PATH",
    ] {
        assert_contains(&error, reason);
    }
    mirror.assert_nothing_half_written();
}

/// The error from installing the catalog `row` through `channel`, when it pins the wrong hash.
fn refusal_of_a_wrong_hash(channel: &str, row: &str) -> cuda_platform_build::Error {
    let (mut mirror, hash) = (Mirror::new(), "0".repeat(64));
    write(
        &mirror.machine.path("rows.tsv"),
        format!("[{channel} linux-x86_64]\n13.0.77 runtime {row} 1 {hash}\n"),
    );
    let error = mirror.machine.set("CUDA_PLATFORM_CHANNELS", channel).resolve(&[]).unwrap_err();
    mirror.assert_nothing_half_written();
    error
}

#[test]
fn a_wheel_with_another_hash_is_refused() {
    let error = refusal_of_a_wrong_hash("pip", "nvidia-cuda-crt 13.0.88 -");
    assert_contains(error, "DO NOT MATCH THE HASHES");
}

#[test]
#[ignore = "needs micromamba"]
fn tools_a_conda_package_with_another_hash_is_refused() {
    let error = refusal_of_a_wrong_hash("conda", "cuda-crt-dev_linux-64 12.9.86 ha770c72_2");
    assert_contains(error, "conda: micromamba failed");
}

#[test]
fn uv_serves_where_there_is_no_pip() {
    let mut machine = Machine::bare();
    let tools = installed("uv", "pip install uv --target \"$DIR\"");
    // uv wants to see a Python, though these wheels have no use for one.
    let python =
        Outcome::of(machine.command("python3").args(["-c", "import sys; print(sys.executable)"]))
            .success()
            .stdout;
    let home = machine.own_home();
    machine
        .set("PATH", tools.join("bin"))
        .set("UV_PYTHON", python.trim())
        .set("CUDA_PLATFORM_CHANNELS", "pip");
    for target in [HOST, "x86_64-pc-windows-msvc"] {
        let toolkit = machine.resolve_for(target, &["_bindings"]).unwrap().toolkit.unwrap();
        assert_eq!((toolkit.origin(), toolkit.has(Component::Nvcc)), (Origin::Managed, false));
    }
    assert!(Store::in_home(&home).verify().is_empty());
}

#[test]
fn everyone_can_run_a_managed_toolkits_programs() {
    let toolkit = Machine::bare().resolve(&["kernels"]).unwrap().toolkit.unwrap();
    for program in ["bin/nvcc", "nvvm/bin/cicc"] {
        assert_eq!(
            toolkit.root().join(program).metadata().unwrap().permissions().mode() & 0o555,
            0o555
        );
    }
}

#[test]
fn a_managed_cudnn_suits_the_major_and_the_gpus() {
    let cudnn = |driver: &str, gpu: u32, pin: &str| {
        let mut machine = Machine::bare();
        machine.own_home();
        machine.install(&Driver::new(driver, &[gpu]));
        let plan = machine.set("CUDA_PLATFORM_CUDNN_VERSION", pin).plan_for(HOST, &["cudnn"]);
        let Location::Managed { set, .. } = &plan.winner().unwrap().0.location else {
            panic!("a local toolkit won")
        };
        let package = set.packages.iter().find(|package| package.name.contains("cudnn")).unwrap();
        format!("{} {}", package.name, package.version)
    };
    assert_eq!(cudnn("13.0", 90, "9.14"), "nvidia-cudnn-cu13 9.14.0.64");
    assert_eq!(cudnn("13.0", 70, ""), "nvidia-cudnn-cu12 9.10.2.21");
    assert_eq!(cudnn("13.0", 90, "8"), "nvidia-cudnn-cu12 8.9.7.29");
}
