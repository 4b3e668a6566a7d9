//! The translating engine answers some calls without a stop. They give what the step engine gives.

use crate::support::{Job, guest_with};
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
fn has_spare_core() -> bool {
    std::thread::available_parallelism().unwrap().get() > 1
}

fn assert_remote(way: &str) {
    assert_as_stepped(way, Word::Argument(0), has_spare_core());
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
fn transfers_on_a_file_whose_flags_change() {
    assert_remote("flags");
}

#[test]
fn a_transfer_that_can_end_is_not_interrupted() {
    assert_remote("interruptions");
}

#[test]
fn arguments_that_the_thread_copies() {
    assert_as_stepped("arguments", Word::Copies, has_spare_core());
}

#[test]
fn signals() {
    assert_remote("signals");
}

#[test]
fn signals_to_itself() {
    assert_as_stepped("handlers", Word::SaveArea, has_spare_core());
}

#[test]
fn switches_between_threads() {
    assert_as_stepped("switches", Word::Sleeper, has_spare_core());
}

#[test]
fn a_process_takes_over_only_the_translations_that_still_hold() {
    let function = |result: u8| [0xb8, result, 0, 0, 0, 0xc3];
    for tool in ["--tool=callgraph", "--tool=cachesim", "--tool=cachegrind"] {
        let [stepped, translated] = ["--engine=step", "--engine=translate"].map(|engine| {
            let job = Job::guest("successors.c").file("1", function(1)).file("2", function(2));
            job.rgrind(&["-q", "--hermetic", "--trace-children=yes", tool, engine])
        });
        translated.assert_success();
        // Each says how many have had its arena. That of the one which crashes is not used again.
        assert_eq!(translated.stderr, "01234560");
        translated.costs().assert_same(&stepped.costs(), tool);
    }
}

#[test]
fn a_new_program_runs_a_copy_of_anothers_libraries_but_its_own_code() {
    const MARKS: [u64; 2] = [0x1122_3344_5566_7788, 0x2233_4455_6677_8899];
    let [first, second] = MARKS.map(|mark| guest_with("relatives.c", &[&format!("-DMARK={mark}")]));
    for tool in ["--tool=callgraph", "--tool=cachesim"] {
        let [stepped, translated] = [("--engine=step", false), ("--engine=translate", true)].map(|(engine, copies)| {
            let job = Job::new(&first).args([&first, &second]);
            let run = job.rgrind(&["-q", "--hermetic", tool, engine]);
            run.assert_success();
            assert_eq!(run.stdout, format!("{:x}\n{:x}\n", MARKS[0], MARKS[1]));
            // Only a copy can bring the first program's code into the arena of the second.
            let code = std::fs::read(job.folder().join("translated")).unwrap();
            assert_eq!(code.windows(8).any(|bytes| bytes == MARKS[0].to_le_bytes()), copies);
            run
        });
        translated.costs().assert_same(&stepped.costs(), tool);
    }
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
