//! Our code for Windows, linked without Microsoft's tools and run under wine with the real nvcc.exe.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cuda_platform_core::files::symlink;
use cuda_platform_tests::installs::use_oldest_rust;
use cuda_platform_tests::windows::{MSVC, wheels};
use cuda_platform_tests::{
    Machine, Outcome, Project, assert_contains, kept, repo, write, write_script,
};

const CL_DIR: &str = "vs/VC/Tools/MSVC/14.44/bin/Hostx64/x64";

/// Links with rust-lld, and MinGW's import libraries and start-up code in place of Microsoft's.
const LINKER: &str = r#"mingw=/usr/x86_64-w64-mingw32/lib here=$(dirname "$0")
exec "$("$RUSTC" --print sysroot)"/lib/rustlib/*/bin/rust-lld -flavor link "$@" -lldmingw \
    "-libpath:$here" vcruntime.lib $mingw/crt2.o $mingw/libmingw32.a $mingw/libmingwex.a \
    "$(x86_64-w64-mingw32-gcc -print-libgcc-file-name)" $mingw/libmsvcrt.a $mingw/libkernel32.a \
    -alternatename:__image_base__=__ImageBase -alternatename:__chkstk=___chkstk_ms \
    '-alternatename:??_7type_info@@6B@=_tls_index' -alternatename:_fltused=_tls_index \
    -subsystem:console -entry:mainCRTStartup"#;

/// Makes the linker's libraries, the stand-ins, and the one DLL of Rust's that wine 8 lacks.
const PREPARE: &str = r#"for name in kernel32 ntdll userenv ws2_32 dbghelp advapi32 ole32 oleaut32 msvcrt; do
    ln -sf /usr/x86_64-w64-mingw32/lib/lib$name.a $name.lib
done
printf 'LIBRARY vcruntime140.dll\nEXPORTS\n__CxxFrameHandler3\n' > vcruntime.def
x86_64-w64-mingw32-dlltool -d vcruntime.def -l vcruntime.lib
echo 'int SystemFunction036(); int ProcessPrng(void *p, long n) { SystemFunction036(p, n); return 1; }' |
    x86_64-w64-mingw32-gcc -shared -xc - -o bcryptprimitives.dll
mkdir -p "$1" vs/VC/Auxiliary/Build
for name in all 64; do echo '@echo off' > vs/VC/Auxiliary/Build/vcvars$name.bat; done
x86_64-w64-mingw32-gcc "$0" -o cargo.exe
cp cargo.exe "$1/cl.exe""#;

/// The path by which programs under wine know `path`.
fn windows(path: &Path) -> String {
    format!("Z:{}", path.display()).replace('/', "\\")
}

/// The folder with the stand-ins, and with our programs: the command line, `script` and `loader`.
fn build(site: &Path) -> PathBuf {
    let (dir, mut project) = (kept("wine"), Project::fixture("windows"));
    let mut prepare = Command::new("sh");
    prepare.args(["-ec", PREPARE]).arg(repo().join("tests/tests/windows/stand_in.c")).arg(CL_DIR);
    Outcome::of(prepare.current_dir(&dir)).success();
    write_script(&dir.join("link"), LINKER);
    let cargo = use_oldest_rust(&mut project);
    project.set("CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_LINKER", dir.join("link"));
    // The static cudart needs Microsoft's C runtime.
    project.set("CUDA_PLATFORM_ROOT", site).set("CUDA_PLATFORM_CUDART", "shared");
    for (inside, package) in [(repo(), "cargo-cuda-platform"), (&project.dir(), "windows")] {
        let mut build = project.command(&cargo);
        Outcome::of(build.current_dir(inside).args(["build", "--target", MSVC, "-p", package]))
            .success();
    }
    for name in ["cargo-cuda-platform.exe", "script.exe", "loader.exe"] {
        symlink(&kept("target-oldest").join(MSVC).join("debug").join(name), &dir.join(name))
            .unwrap();
    }
    dir
}

#[test]
#[ignore = "slow: builds for Windows, and needs micromamba, wine and gcc-mingw-w64-x86-64"]
fn full_the_command_line_a_build_script_and_the_loader_run_under_wine() {
    let site = wheels(
        "compilers",
        "nvidia-cuda-nvcc==13.0.88 nvidia-nvvm==13.0.88 nvidia-cuda-crt==13.0.88 \
         nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85 nvidia-cuda-nvrtc==13.0.88",
    );
    let (dir, root) = (build(&site), site.join("nvidia/cu13"));
    let mut machine = Machine::bare();
    let [app, out_dir, home] = ["my app", "out", "home"].map(|name| machine.path(name));
    let path = [dir.clone(), dir.join(CL_DIR)].map(|dir| windows(&dir)).join(";");
    machine.set("WINEPREFIX", dir.join("prefix")).set("WINEDEBUG", "-all").set("WINEPATH", path);
    machine.set("WINEDLLOVERRIDES", "mscoree,mshtml=").set("CARGO", "cargo.exe");
    machine.set("CUDA_PLATFORM_HOME", windows(&home)).set("CUDA_PLATFORM_SOURCE", "local");
    machine.set("CUDA_PLATFORM_ARCHS", "80").set("CUDA_PATH", windows(&root)).set("CL", "/MP");
    write(&app.join("Cargo.toml"), "");
    let run = |machine: &Machine, line: &str| {
        Outcome::of(machine.command("wine").current_dir(&app).args(line.split(' '))).success()
    };

    let explained = run(&machine, "cargo-cuda-platform.exe explain");
    assert_contains(&explained.stdout, &windows(&root));
    assert_contains(&explained.stdout, "msvc 19.44");
    assert_contains(run(&machine, "cargo-cuda-platform.exe sync"), "Synced to CUDA 13.0");
    assert_contains(run(&machine, "cargo-cuda-platform.exe sync --check"), "In sync");
    let config = fs::read_to_string(app.join(".cargo/cuda-platform/config.toml")).unwrap();
    let config: toml::Table = config.parse().unwrap();
    let synced = |name: &str| config["env"][name]["value"].as_str().unwrap();
    assert_eq!(synced("NVCC"), windows(&root.join("bin/nvcc.exe")));
    assert_contains(synced("LIB"), &windows(&root.join("lib/x64")));
    assert_contains(run(&machine, "cargo-cuda-platform.exe env"), "$env:CUDA_HOME = 'Z:\\");
    assert_contains(run(&machine, "cargo-cuda-platform.exe exec nvcc --version"), "release 13.0");
    run(&machine, "cargo-cuda-platform.exe sync --remove");
    assert!(!app.join(".cargo").exists());

    machine.set("OUT_DIR", windows(&out_dir)).set("CARGO_MANIFEST_DIR", windows(&app));
    machine.set("TARGET", MSVC).set("HOST", MSVC).set("CUDA_PLATFORM_CUDART", "shared");
    let kernel = "extern \"C\" __declspec(__global__) void k(int *x) { *x = value; }";
    write(&app.join("k.cu"), format!("// plain\n#include \"v.h\"\n{kernel}\n"));
    for (value, compiled) in [("7001", 1), ("7001", 0), ("7002", 1), ("7001", 0)] {
        write(&app.join("v.h"), format!("const int value = {value};\n"));
        let script = run(&machine, "script.exe").stdout;
        assert_contains(&script, &format!("compiled {compiled}\n"));
        assert_contains(&script, "rerun-if-changed=v.h\n");
        assert_contains(fs::read_to_string(out_dir.join("k.ptx")).unwrap(), value);
    }
    assert!(out_dir.join("cuda-platform-libs/cudart64_13.dll").is_file());

    let loaded = run(&machine, "loader.exe").stdout;
    assert_contains(&loaded, "NVRTC made sm_80");
    assert_contains(&loaded, "no NVIDIA driver");
}
