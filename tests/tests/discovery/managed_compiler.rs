//! When the managed gcc is taken, and what is said when it cannot be.

#![cfg(target_arch = "x86_64")]

use cuda_platform_tests::{Driver, HOST, Machine, assert_contains, notes, write_script};

/// A machine with a 12.9 driver, whose only compiler claims to be gcc 16.
fn current_distribution() -> Machine {
    let mut machine = Machine::bare();
    machine.install(&Driver::new("12.9", &[70]));
    let (env, bin) = (machine.env(), machine.path("bin"));
    let real = env.which("g++").unwrap();
    let body = format!("exec {} -U__GNUC__ -D__GNUC__=16 \"$@\"", real.display());
    write_script(&bin.join("c++"), &body);
    if let Some(client) = env.which("micromamba") {
        write_script(
            &machine.path("client/micromamba"),
            &format!("exec {} \"$@\"", client.display()),
        );
    }
    machine.set("PATH", bin);
    machine
}

#[test]
fn it_keeps_the_toolkit_that_would_otherwise_win() {
    let mut machine = current_distribution();
    let home = machine.own_home();
    let plan = machine.pretend_to_have("micromamba").plan_for(HOST, &["kernels"]);
    assert_eq!(plan.winner().unwrap().0.to_string(), "12.9 from conda");
    assert_eq!(plan.host_compiler().unwrap().to_string(), "gcc 11.4.0");
    assert_eq!(plan.compiler_to_install().unwrap().content.to_string(), "gcc");
    assert!(!home.exists());
}

#[test]
fn each_obstacle_has_its_own_remedy() {
    let root = Machine::bare().resolve(&["kernels"]).unwrap().toolkit.unwrap().root().to_owned();
    for (variable, value, reason, remedy) in [
        ("CUDA_PLATFORM_LOG", "0", "none of micromamba", "hint: put micromamba on PATH"),
        ("CUDA_PLATFORM_OFFLINE", "1", "CUDA_PLATFORM_OFFLINE is set", "fetch` while online"),
        ("CUDA_PLATFORM_SOURCE", "local", "forbids downloads", "CUDA_PLATFORM_SOURCE=auto"),
        ("CUDA_PLATFORM_CHANNELS", "pip", "comes from conda", "add conda to `channels`"),
    ] {
        let mut machine = current_distribution();
        machine.own_home();
        machine.unset("LD_LIBRARY_PATH").unset("MAMBA_EXE").unset("CONDA_EXE");
        machine.set("CUDA_PLATFORM_ROOT", &root).set(variable, value);
        let error = machine.resolve(&["kernels"]).unwrap_err();
        assert_contains(&error, "needs gcc 15 or older, not 16; the managed gcc");
        assert_contains(&error, reason);
        assert_contains(&error, remedy);
    }
}

#[test]
#[ignore = "needs micromamba"]
fn tools_it_is_installed_once_and_then_serves_offline_with_no_compiler_on_the_machine() {
    let mut machine = current_distribution();
    let client = machine.path("client");
    let selection = machine.prepend("PATH", &client).resolve(&["kernels"]).unwrap();
    assert_eq!(selection.tag(), "12.9");
    assert_contains(notes(&selection), "gcc 11.4.0 (managed), and the rest of the build gcc 16.");
    let compiler = selection.host_compiler.unwrap();

    machine.set("PATH", "/nowhere").set("CUDA_PLATFORM_OFFLINE", "1");
    assert_eq!(machine.resolve(&["kernels"]).unwrap().host_compiler.unwrap(), compiler);
    // This is how `exec` and `sync` name it to our own build scripts.
    machine.set("NVCC_CCBIN", &compiler.path);
    assert_eq!(machine.resolve(&["kernels"]).unwrap().host_compiler.unwrap(), compiler);
}
