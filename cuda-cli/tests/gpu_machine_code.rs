//! Machine code for embedded PTX, with the real driver.

use cuda_platform_tests::{Machine, Outcome, Project};

const RIGHT: [&str; 9] = ["41", "42", "41", "41", "41", "41", "41", "41", "43"];

#[test]
#[ignore = "needs a GPU"]
fn every_loader_takes_machine_code_and_falls_back_to_the_text() {
    let mut project = Project::fixture_on(Machine::real(), "embedded-ptx");
    for (archs, without_compiler) in [("80,90", 7), ("80", 0)] {
        project.set("CUDA_PLATFORM_ARCHS", archs);
        let mut sync = project.command(env!("CARGO_BIN_EXE_cargo-cuda-platform"));
        Outcome::of(sync.arg("sync").current_dir(project.dir()).env("CARGO", env!("CARGO")))
            .success();
        project.cargo("build").success();
        let answers = |may_compile: bool| {
            let mut program = project.command(project.binary("embedded-ptx"));
            program
                .env("CUDA_CACHE_DISABLE", "1")
                .env("CUDA_DISABLE_PTX_JIT", if may_compile { "0" } else { "1" });
            let printed = Outcome::of(&mut program).success().stdout;
            println!("{archs}:\n{printed}");
            Vec::from_iter(printed.lines().map(|line| line.split_once(": ").unwrap().1.to_owned()))
        };
        assert_eq!(answers(true), RIGHT);
        let found = answers(false);
        assert_eq!(found[..without_compiler], RIGHT[..without_compiler]);
        assert!(found[without_compiler..].iter().all(|answer| answer.starts_with("status")));
    }
}
