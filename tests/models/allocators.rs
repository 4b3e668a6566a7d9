//! Each kind of allocator is seen, and counts once.

use crate::support::{Costs, Desk, Job, each, guest_with};
use crate::{allocated, heap_totals};

#[track_caller]
fn assert_blocks(costs: &Costs) {
    let expected = [[10_000, 320_000, 0], [100, 100_000, 10_000], [3, 11_100, 0], [1, 204_800, 0]];
    assert_eq!(["churn", "climb", "grow", "touch"].map(|function| allocated(costs, function)), expected);
    assert_eq!(["Allocs", "AllocBytes", "EndBytes"].map(|event| costs.arc("main", "others", event)), [3, 90, 0]);
    assert_eq!(costs.header("Heap not seen"), None);
}

#[test]
fn glibc_shared_and_static() {
    for flags in [&[][..], &["-static"], &["-fno-plt"]] {
        assert_blocks(&Job::new(guest_with("memory/blocks.c", flags)).rgrind(&["--heap"]).costs());
    }
}

#[test]
#[ignore = "needs musl, jemalloc, mimalloc and tcmalloc"]
fn other_allocators_shared_and_static() {
    let builds = [
        "musl-gcc blocks.c",
        "musl-gcc blocks.c -static",
        "cc blocks.c -ljemalloc",
        "cc blocks.c -l:libjemalloc_pic.a -lm -lstdc++",
        "cc blocks.c -lmimalloc",
        "cc blocks.c -ltcmalloc",
        "cc blocks.c -l:libtcmalloc_minimal.a -lm -lstdc++",
    ];
    each(builds.map(|build| (build.to_owned(), build)), |build| {
        let desk = Desk::with_guests("memory");
        let answer = desk.sh(&format!("{build} -O1 -g -fno-builtin; rgrind -q --heap -o out ./a.out")).expect(0, &[]);
        assert_eq!(answer.stderr, "");
        assert_blocks(&Costs::read([desk.path("out")]));
    });
}

#[test]
fn the_operators_of_cxx_also_after_an_exception() {
    for flags in [&[][..], &["-static"]] {
        let costs = Job::new(guest_with("memory/operators.cpp", flags)).rgrind(&["--heap"]).costs();
        assert_eq!(["forms", "after_failure"].map(|function| allocated(&costs, function)), [[4, 668, 8], [1, 77, 0]]);
    }
}

#[test]
fn rusts_global_allocator() {
    for flags in [&[][..], &["-Clto"], &["-Csymbol-mangling-version=v0"]] {
        let run = Job::new(guest_with("memory/vectors.rs", flags)).rgrind(&["--heap", "--collect-in=forms"]);
        assert_eq!(heap_totals(&run.costs()), [4, 1856, 1000, 500], "{flags:?}");
    }
}

#[test]
fn a_programs_own_by_its_functions_or_its_requests() {
    let named = ["--alloc-fn=carve", "--free-fn=give_back:2"];
    for (arguments, options) in [(&[][..], &named[..]), (&["announce"], &[]), (&["announce"], &named)] {
        let run = Job::guest("memory/arena.c").args(arguments).rgrind(&[&["--heap"], options].concat());
        assert_eq!(heap_totals(&run.costs()), [10, 480, 192, 144], "{arguments:?} {options:?}");
    }
}

#[test]
fn an_allocator_that_cannot_be_seen_is_never_taken_for_zero() {
    let desk = Desk::with_guests("memory");
    desk.ok("cc -static -s blocks.c -o blocks");
    let log = desk.sh("rgrind --heap -o out ./blocks").expect(0, &["no allocator can be seen"]).stderr;
    assert!(!log.contains("Allocations:"), "{log}");
    desk.sh("rgrind report out").expect(0, &["no allocator can be seen"]);
    desk.sh("rgrind diff out out --limit Allocs=1%").expect(2, &["no allocator can be seen"]);
    desk.write("rgrind.toml", "[[bench]]\nname = 'b'\ncommand = ['./blocks']\nlimits = { Allocs = 5 }");
    desk.sh("rgrind check --update; rgrind check").expect(2, &["no allocator can be seen"]);
}
