//! Debug information that is kept outside the program.

use crate::{Desk, row};

const PROFILE: &str = "rgrind -q -o out --inline-frames ./prog";

/// The cost of `inner`, which is the same however the debug information is stored.
fn inner(desk: &Desk, build: &str) -> u64 {
    assert_eq!(desk.sh(&format!("{build}; {PROFILE}")).expect(0, &[]).stderr, "", "{build}");
    row(&desk.json("rgrind report out")["functions"], "inner")["self"]["Ir"].as_u64().unwrap()
}

#[test]
fn split_dwarf_is_read_or_said_to_be_missing() {
    let desk = Desk::with_guests("names");
    let whole = inner(&desk, "cc -O1 -g inlined.c -o prog");
    assert!(whole > 600_000);
    assert_eq!(inner(&desk, "cc -O1 -g -gsplit-dwarf inlined.c -o prog"), whole);
    desk.sh(&format!("rm *.dwo; {PROFILE}")).expect(0, &["inlined.dwo, is missing"]);
    assert_eq!(inner(&desk, "cc -O1 -gdwarf-4 -gsplit-dwarf inlined.c -o prog"), whole);
    assert_eq!(inner(&desk, "dwp -e prog; rm *.dwo"), whole);
}

#[test]
fn rustcs_split_forms_are_read() {
    let costs = ["off", "unpacked", "packed"].map(|form| {
        let desk = Desk::with_guests("names");
        desk.ok(&format!("rustc -O -g -Csplit-debuginfo={form} sorting.rs -o prog; {PROFILE}"));
        desk.json("rgrind report out --filter='*Lexer::next*closure*'")["functions"][0]["self"]["Ir"].as_u64().unwrap()
    });
    assert!(costs[0] > 0 && costs == [costs[0]; 3], "{costs:?}");
}

#[test]
#[ignore = "needs dwz"]
fn a_supplement_of_dwarf_5_is_read_or_said_to_be_missing() {
    let desk = Desk::with_guests("names");
    let whole = inner(&desk, "cc -O1 -g inlined.c -o prog");
    assert_eq!(inner(&desk, "cp prog twin; dwz -5 -m common prog twin"), whole);
    desk.sh(&format!("rm common; {PROFILE}")).expect(0, &["common, is missing"]);
}

#[test]
#[ignore = "needs xz"]
fn a_stripped_program_is_named_by_its_embedded_symbols() {
    let desk = Desk::with_guests("names");
    desk.ok("cc -O1 inlined.c -o prog; objcopy --only-keep-debug prog symbols; xz symbols; strip prog
             objcopy --add-section .gnu_debugdata=symbols.xz prog");
    desk.sh("rgrind ./prog").expect(0, &["outer (prog)", "prog has no line information"]);
}

#[test]
fn what_the_debuginfod_client_has_downloaded_is_used() {
    let desk = Desk::with_guests("names");
    let build = "cc -O1 -g -Wl,--build-id=0x0123456789 inlined.c -o prog; to=.cache/debuginfod_client/0123456789
                 mkdir -p $to; objcopy --only-keep-debug prog $to/debuginfo; strip prog";
    assert!(inner(&desk, build) > 600_000);
}
