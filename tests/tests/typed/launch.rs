//! Launches, on a stand-in driver.

use cuda_platform_tests::{Driver, Machine, Outcome, assert_contains, typed};

#[test]
fn both_flavours_pass_arguments_name_limits_and_keep_streams_in_order() {
    let mut project = typed::case(Machine::bare(), "launch");
    project.cargo("build").success();
    project.install(&Driver::new("13.5", &[90]).with("MODULES").with("LAUNCHES"));
    let outcome = Outcome::of(&mut project.command(project.binary("typed"))).success();
    typed::assert_launches(&outcome);

    // Each flavour launched it twice.
    assert_eq!(outcome.stderr.matches("asked about saxpy").count(), 2, "{outcome}");
    // cudarc's events for reading and writing are 11 and 12 for x, and 13 and 14 for y.
    let order =
        ["waits for 12", "waits for 13", "waits for 14", "launches", "records 14", "records 11"];
    let order = order.map(|step| format!("stand-in: stream 12 {step}\n")).concat();
    assert_contains(&outcome.stderr, &format!("on the second stream\n{order}"));
}
