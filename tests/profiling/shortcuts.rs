//! The translating engine answers some calls without a stop. They give what the step engine gives.

use crate::support::Job;
use translate::Word;

/// `word` is one that only the shortcut writes.
fn assert_as_stepped(way: &str, word: Word, is_possible: bool) {
    let job = Job::guest("shortcuts.c").arg(way).arg(word.offset().to_string());
    for tool in ["--tool=callgraph", "--tool=cachesim"] {
        let run = |engine| job.rgrind(&["-q", "--deterministic", tool, engine]);
        let stepped = run("--engine=step");
        stepped.assert_success();
        assert_eq!(stepped.stderr, "0");
        // While both cores are busy, rgrind stops polling the mailbox, so one run may take no shortcut.
        let has_run = (0..if is_possible { 200 } else { 1 }).any(|_| {
            let translated = run("--engine=translate");
            translated.assert_like(&stepped);
            translated.costs().assert_same(&stepped.costs(), tool);
            translated.stderr == "1"
        });
        assert_eq!(has_run, is_possible);
    }
}

/// A thread polls the mailbox only if the tracer has a core of its own.
fn assert_remote(way: &str) {
    assert_as_stepped(way, Word::Argument(0), std::thread::available_parallelism().unwrap().get() > 1);
}

#[test]
fn the_time_stamp_counter() {
    assert_as_stepped("counter", Word::Reading, true);
}

#[test]
fn clocks() {
    assert_as_stepped("clocks", Word::Reading, true);
}

#[test]
fn mappings() {
    assert_remote("mappings");
}

#[test]
fn transfers() {
    assert_remote("transfers");
}

#[test]
fn signals() {
    assert_remote("signals");
}

#[test]
fn under_a_hail_of_ignored_signals() {
    let job = Job::guest("shortcuts.c").arg("hail").arg(Word::Reading.offset().to_string());
    let [quiet, hailed] = [0, 3000].map(|signals| {
        let started = job.start(&["-q", "--deterministic"]);
        started.line_after("ready");
        started.hail_after("\n", signals);
        started.finish()
    });
    assert_eq!(quiet.stderr, "1");
    hailed.assert_like(&quiet);
}
