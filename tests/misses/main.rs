//! The options that explain misses, on programs whose figures are known by construction.

#[path = "../support/mod.rs"]
mod support;

mod tutorial;

use std::process::Command;
use support::{Costs, Job, Profiled, RGRIND};

fn patterns(options: &[&str]) -> Costs {
    Job::guest("misses/patterns.S").rgrind(options).costs()
}

fn own<const N: usize>(costs: &Costs, function: &str, events: [&str; N]) -> [u64; N] {
    events.map(|event| costs.own(function, event))
}

/// The rows of a report, with the heading first.
fn report(run: &Profiled, view: &[&str]) -> Vec<Vec<String>> {
    let output = Command::new(RGRIND).args(["report", "--format=csv"]).args(view).args(run.files()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(|row| row.split(',').map(str::to_owned).collect()).collect()
}

fn column(rows: &[Vec<String>], name: &str) -> usize {
    rows[0].iter().position(|heading| heading == name).unwrap_or_else(|| panic!("no {name} in {:?}", rows[0]))
}

#[test]
fn misses_are_cold_capacity_or_conflict() {
    let costs = patterns(&["--miss-causes=yes"]);
    let first = |function| own(&costs, function, ["D1mr", "D1cold", "D1capacity", "D1conflict"]);
    assert_eq!(first("eight_in_a_set"), [8, 8, 0, 0]);
    assert_eq!(first("nine_in_a_set"), [90, 9, 0, 81]);
    assert_eq!(first("larger_than_d1"), [3072, 1024, 2048, 0]);
    let last = |function| own(&costs, function, ["DLmr", "DLcold", "DLcapacity", "DLconflict"]);
    assert_eq!(last("larger_than_d1"), [1024, 1024, 0, 0]);
    assert_eq!(last("seventeen_in_an_ll_set"), [34, 17, 0, 17]);
}

#[test]
fn a_page_stride_misses_each_tlb_that_it_outgrows() {
    let costs = patterns(&["--tlb-sim=yes"]);
    let misses = |function| own(&costs, function, ["DTLBm", "STLBm", "Dsplit"]);
    assert_eq!(misses("nine_in_a_set"), [9, 9, 0]);
    assert_eq!(misses("pages_beyond_dtlb"), [384, 128, 0]);
    assert_eq!(misses("pages_beyond_stlb"), [4096, 4096, 0]);
    assert_eq!(misses("across_lines"), [1, 1, 20]);
    assert_eq!(costs.total("ITLBm"), 1);
}

#[test]
fn a_middle_cache_serves_what_outgrows_the_first() {
    let costs = patterns(&["--ML=256K,8,64"]);
    assert_eq!(own(&costs, "larger_than_d1", ["D1mr", "DMmr", "DLmr"]), [3072, 1024, 1024]);
}

#[test]
fn all_explanations_together_change_no_other_count_on_either_engine() {
    let options = ["--miss-causes=yes", "--tlb-sim=yes", "--data-sim=yes", "--timeline=1000", "--stacks=yes"];
    let [translated, stepped] =
        ["--engine=translate", "--engine=step"].map(|engine| patterns(&[&options[..], &[engine]].concat()));
    translated.assert_same(&stepped, "the engines");
    for (function, counts) in &patterns(&["--tool=cachesim"]).functions {
        counts
            .0
            .iter()
            .for_each(|(event, &count)| assert_eq!(translated.own(function, event), count, "{function} {event}"));
    }
}

#[test]
fn misses_are_charged_to_the_data_that_they_touch() {
    let run = Job::guest("misses/owners.cpp").file("mapped.bin", [0; 64_000]).rgrind(&["--data-sim=yes"]);
    let rows = report(&run, &["--data", "--top=all", "-e", "D1mr"]);
    let [name, misses, blocks] = ["name", "self.D1mr", "blocks"].map(|heading| column(&rows, heading));
    for (wanted, walks) in [
        ("table", 1),
        ("by_malloc() (owners.cpp:", 3),
        ("by_calloc()", 1),
        ("by_realloc(", 1),
        ("by_aligned_alloc()", 1),
        ("by_posix_memalign()", 1),
        ("by_vector() (owners.cpp:", 1),
        ("stack of thread 1", 1),
        ("stack of thread 2", 1),
        ("mapped.bin", 1),
    ] {
        let row = rows
            .iter()
            .find(|row| row[name].rsplit('/').next().unwrap().starts_with(wanted))
            .unwrap_or_else(|| panic!("no {wanted}: {rows:?}"));
        let counted: u64 = row[misses].parse().unwrap();
        assert!((1900 * walks..2400 * walks).contains(&counted), "{row:?}");
        assert_eq!(row[blocks], walks.to_string(), "{row:?}");
    }
}

#[test]
fn the_timeline_has_exact_intervals_and_their_dominant_functions() {
    let run = Job::guest("misses/patterns.S").rgrind(&["--timeline=5000"]);
    let rows = report(&run, &["--timeline"]);
    let [instructions, function] = ["self.Ir", "function"].map(|heading| column(&rows, heading));
    let (last, full) = rows[1..].split_last().unwrap();
    assert!(full.iter().all(|row| row[instructions] == "5000"), "{rows:?}");
    assert_eq!(5000 * full.len() as u64 + last[instructions].parse::<u64>().unwrap(), run.costs().total("Ir"));
    assert_eq!([&full[0][function], &last[function]], ["larger_than_d1", "pages_beyond_stlb"]);
}
