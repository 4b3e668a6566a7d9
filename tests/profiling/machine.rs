//! The machine that the program sees.

use crate::support::{Job, Profiled, guest, guest_with};
use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

const MILLISECOND: i64 = 1_000_000;

fn run(topic: &str, surroundings: &str, options: &[&str]) -> Profiled {
    let job = Job::guest("machine/facts.c").arg(topic).under([guest("machine/confine.c"), surroundings.into()]);
    let run = job.rgrind(options);
    run.assert_success();
    run
}

fn parse(output: &str) -> BTreeMap<String, i64> {
    let pairs = output.lines().map(|line| line.split_once(' ').unwrap());
    pairs.map(|(name, value)| (name.into(), value.parse().unwrap())).collect()
}

fn facts(topic: &str, options: &[&str]) -> BTreeMap<String, i64> {
    parse(&run(topic, "plain", options).stdout)
}

#[track_caller]
fn assert_all_differ(first: &BTreeMap<String, i64>, second: &BTreeMap<String, i64>) {
    assert!(!first.is_empty() && first.iter().all(|(name, value)| second[name] != *value), "{first:?}\n{second:?}");
}

#[test]
fn every_source_gives_one_processor_count() {
    let counts = facts("processors", &[]);
    assert!(counts.values().all(|&count| count == counts["affinity"]), "{counts:?}");
    assert_eq!(parse(&run("processors", "one-core", &[]).stdout), counts);
}

#[test]
fn every_source_gives_one_memory_size() {
    let sizes = facts("memory", &[]);
    assert!(sizes.values().all(|&size| size == sizes["sysinfo"]), "{sizes:?}");
    assert_eq!(sizes["sysinfo"] % (1 << 30), 0, "a host's size is never round");
}

/// No host has the files of both versions of control groups, so these answers cannot be the host's.
#[test]
fn cgroups_set_no_limit() {
    let expected = [
        "cgroup: empty",
        "cpu.max: max 100000",
        "memory.max: max",
        "cpu.cfs_quota_us: -1",
        "memory.limit_in_bytes: 9223372036854771712",
    ];
    assert_eq!(run("cgroups", "plain", &[]).stdout.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn the_processor_is_fixed_unless_the_hosts_is_asked_for() {
    let fixed = [("model", 0x306c3), ("avx2", 1), ("avx512", 0), ("vdso", 0), ("rseq", 0), ("D1", 32768)];
    assert_eq!(facts("cpu", &[]), fixed.map(|(name, value)| (name.to_owned(), value)).into());

    let older = run("cpu", "plain", &["--cpu=v2"]);
    assert_eq!((parse(&older.stdout)["avx2"], older.costs().header("CPU")), (0, Some("x86-64-v2")));

    let (host, native) =
        (facts("cpu", &["--cpu=host"]), parse(&Job::guest("machine/facts.c").arg("cpu").native().stdout));
    assert_eq!([host["model"], host["avx512"]], [native["model"], native["avx512"]]);
}

#[test]
fn every_clock_takes_a_nanosecond_for_an_instruction() {
    for (source, elapsed) in facts("clocks", &[]) {
        let resolution = if source == "times" || source.starts_with("coarse") { 10 * MILLISECOND } else { MILLISECOND };
        assert!((elapsed - 100 * MILLISECOND).abs() <= resolution, "{source}: {elapsed}");
    }
}

#[test]
fn a_sleep_takes_real_time_and_exactly_its_length_in_virtual_time() {
    let run = run("sleeping", "plain", &[]);
    let times = parse(&run.stdout);
    assert!(run.wall >= Duration::from_millis(200));
    assert!(
        (200 * MILLISECOND..201 * MILLISECOND).contains(&times["elapsed"]) && times["busy"] < MILLISECOND,
        "{times:?}"
    );
    assert_eq!(facts("sleeping", &[]), times);
}

#[test]
fn the_date_is_real_unless_it_is_fixed() {
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
    let (before, date, after) = (now(), facts("date", &[])["date"], now());
    assert!((before - 1..=after).contains(&date));
    assert_eq!(facts("date", &["--date=@1234567890"])["date"], 1_234_567_890);
    assert_eq!(facts("date", &["--deterministic"])["date"], 2_051_222_400);
}

#[test]
fn insecure_randomness_follows_the_seed() {
    assert_eq!(facts("insecure", &[]), facts("insecure", &["--seed=0"]));
    assert_all_differ(&facts("insecure", &[]), &facts("insecure", &["--seed=1"]));
}

#[test]
fn secure_randomness_is_real_by_default() {
    assert_all_differ(&facts("secure", &[]), &facts("secure", &[]));
}

#[test]
fn deterministic_seeds_secure_randomness_for_each_process_and_says_so() {
    let run = run("secure", "plain", &["--deterministic", "-q"]);
    let values = parse(&run.stdout);
    assert!(run.stderr.contains("seeded"), "{}", run.stderr);
    assert_eq!(facts("secure", &["--deterministic"]), values);
    assert_all_differ(&facts("secure", &["--deterministic", "--seed=1"]), &values);
    assert!(
        ["getrandom", "urandom", "rdrand"].iter().all(|&source| values[source] != values[&format!("child-{source}")])
    );
}

#[test]
fn addresses_depend_on_neither_engine_nor_limits_nor_the_environments_size() {
    let expected = facts("addresses", &[]);
    for surroundings in ["small-stack", "large-stack", "no-personality", "large-environment"] {
        assert_eq!(parse(&run("addresses", surroundings, &[]).stdout), expected, "{surroundings}");
    }
    let short = Job::new(guest_with("machine/facts.c", &["-static-pie"])).arg("addresses");
    short.rgrind(&["--engine=step"]).assert_like(&short.rgrind(&[]));
}

#[test]
fn the_summary_and_the_profile_name_what_can_differ() {
    let cases = [
        ("cpu", "none", "--clock=virtual", ""),
        ("date", "date", "--clock=virtual", "--deterministic"),
        ("secure", "secure randomness", "--clock=virtual", "--deterministic"),
        ("identity", "process id", "--deterministic", "--hermetic"),
        ("sleeping", "real clock", "--clock=real", "--clock=virtual"),
    ];
    for (topic, hazard, option, advice) in cases {
        let run = run(topic, "plain", &[option]);
        let costs = run.costs();
        assert!(costs.header("Hazards").unwrap().contains(hazard), "{topic}: {:?}", costs.headers);
        assert!(run.stderr.contains(advice), "{topic}: {}", run.stderr);
    }
}
