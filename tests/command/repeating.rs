//! Hazards, the record of the machine, and `--verify`.

use crate::{assert_has, script, steps};

#[test]
fn hazards_are_named_with_their_remedy_and_recorded() {
    let run = steps("date random").rgrind(&[]);
    assert_has(&run.stderr, "read the date; --deterministic");
    assert_has(&run.stderr, "drew secure randomness; --deterministic");
    assert_eq!(run.costs().header("Hazards"), Some("date, secure randomness"));
    assert_eq!(steps("").rgrind(&[]).costs().header("Hazards"), Some("none"));
}

#[test]
fn the_machine_is_recorded_and_seeded_secrets_are_admitted() {
    let run = steps("date random").rgrind(&["-q", "--deterministic", "--date=@1000000000", "--seed=7", "--cpu=v2"]);
    assert_eq!(run.stdout, "1000000000\n");
    assert_has(&run.stderr, "no secret");
    let costs = run.costs();
    let recorded =
        ["CPU", "Clock", "Seed", "Date", "Secure randomness", "Hazards"].map(|key| costs.header(key).unwrap());
    assert_eq!(recorded, ["x86-64-v2", "virtual", "7", "2001-09-09T01:46:40Z", "seeded", "none"]);
}

#[test]
fn verify_finds_the_function_and_the_cause() {
    let run = steps("random").rgrind(&["--verify=3"]);
    assert_eq!((run.status.code(), run.files().len()), (Some(1), 1));
    let (_, verdict) = run.stderr.split_once("3 runs differ").unwrap();
    assert_has(verdict, "Foo::bar");
    assert_has(verdict, "secure randomness");
}

#[test]
fn verify_confirms_identical_runs_and_rewinds_their_input() {
    let outcome =
        script("echo ab > in; rgrind -q --deterministic --verify=3 ./prog random input thread fork < in").native();
    outcome.assert_success();
    assert_has(&outcome.stderr, "3 runs are identical");
}

#[test]
fn verify_names_the_call_the_file_and_the_field() {
    let outcome =
        script("touch -d @1000 f; rgrind --hermetic --verify=2 sh -c 'ls -l --full-time f; touch f'").native();
    assert_eq!(outcome.status.code(), Some(1), "{outcome:?}");
    let (_, cause) = outcome.stderr.split_once("The first thing that the runs were told differently").unwrap();
    assert_has(cause, "stat of f gave another modification time");
    assert_has(cause, "(below main)");
}

#[test]
fn the_profile_of_one_run_does_not_show_in_the_next() {
    let outcome = script("rgrind --hermetic --verify=2 ls > /dev/null").native();
    assert_has(&outcome.stderr, "2 runs are identical");
}

#[test]
fn each_run_finds_its_output_file_as_the_first_did() {
    let outcome = script("rgrind --hermetic --verify=3 stat -Lc %s /dev/stdout > out; cat out").native();
    assert_eq!(outcome.stdout, "0\n0\n0\n");
}
