//! `--tool=dhat` and `--tool=massif`, against Valgrind and its readers.

use crate::support::{Desk, Job, Profiled};
use serde_json::Value;

/// Of the stacks through a function: bytes and blocks in all, at the peak and at the end, and bytes read and written.
pub fn totals(file: &Value, function: &str) -> [u64; 8] {
    let has_name = |frame: &Value| file["ftbl"][frame.as_u64().unwrap() as usize].as_str().unwrap().contains(function);
    let stacks =
        || file["pps"].as_array().unwrap().iter().filter(|it| it["fs"].as_array().unwrap().iter().any(has_name));
    ["tb", "tbk", "gb", "gbk", "eb", "ebk", "rb", "wb"].map(|key| stacks().map(|it| it[key].as_u64().unwrap()).sum())
}

fn json(run: &Profiled) -> Value {
    run.assert_success();
    serde_json::from_slice(&std::fs::read(&run.files()[0]).unwrap()).unwrap()
}

/// What rgrind finds, and what Valgrind does if it leaves the C library's blocks alone at the end.
fn both(job: &Job) -> [Value; 2] {
    [json(&job.rgrind(&["--tool=dhat"])), json(&job.valgrind(&["--tool=dhat", "--run-libc-freeres=no"]))]
}

#[test]
fn dhat_has_the_accesses_of_each_offset() {
    let run = Job::guest("memory/blocks.c").rgrind(&["--tool=dhat"]);
    let file = json(&run);
    assert_eq!(totals(&file, ": churn (blocks.c:"), [320_000, 10_000, 0, 0, 0, 0, 0, 80_000]);
    let churn = file["pps"].as_array().unwrap().iter().find(|stack| stack["tbk"] == 10_000).unwrap();
    assert_eq!(churn["acc"], serde_json::json!([-8, 0, -8, 10_000, -16, 0]));
    assert!(
        run.stderr.contains(&format!("=={}== Total:     635,990 bytes in 10,107 blocks", file["pid"])),
        "{}",
        run.stderr
    );
}

#[test]
#[ignore = "needs valgrind"]
fn dhat_equals_valgrinds_where_the_library_copies_nothing() {
    let [ours, theirs] = both(&Job::guest("memory/bookkeeper.c").args(["4", "20000"]));
    assert_eq!(totals(&ours, "site_"), totals(&theirs, "site_"));
    assert!(totals(&ours, "site_")[1] > 1000);
}

#[test]
#[ignore = "needs valgrind and sqlite3"]
fn dhat_is_near_valgrinds_on_real_programs() {
    let query = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 5000)
                 select count(distinct printf('row-%08x', i * 7919 % 1003)) from n";
    // The buffer through which Rust's start-up reads /proc/self/maps is larger, since that is a copy.
    for (job, larger) in
        [(Job::new("sqlite3").args([":memory:", query]), 0), (Job::guest("work/collections.rs").arg("5000"), 3072)]
    {
        let [ours, theirs] = both(&job).map(|file| totals(&file, ""));
        assert_eq!((ours[0] - larger, &ours[1..6]), (theirs[0], &theirs[1..6]));
        // Valgrind replaces `memcpy`, `memcmp` and their relatives by simple loops.
        assert!((6..8).all(|it| ours[it].abs_diff(theirs[it]) < theirs[it] / 5), "{ours:?} {theirs:?}");
    }
}

#[test]
#[ignore = "needs valgrind"]
fn ms_print_shows_the_peak_that_valgrind_finds() {
    let desk = Desk::with_guests("memory");
    desk.ok("cc -O1 -g -fno-builtin blocks.c -o blocks");
    let [ours, theirs] = ["rgrind", "valgrind"].map(|profiler| {
        let options = "-q --tool=massif --peak-inaccuracy=0 --massif-out-file=out";
        desk.sh(&format!("{profiler} {options} ./blocks; ms_print out"))
            .expect(0, &["(peak)", "touch (blocks.c:", "(204,800B)"]);
        let file = desk.read("out");
        let peak = file.split("snapshot=").find(|snapshot| snapshot.contains("heap_tree=peak")).unwrap();
        peak.lines().find(|line| line.starts_with("mem_heap_B=")).unwrap().to_owned()
    });
    assert_eq!((ours.as_str(), theirs.as_str()), ("mem_heap_B=214800", "mem_heap_B=214800"));
}
