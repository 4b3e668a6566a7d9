//! D1 in the program's own process gives the profile that the model in rgrind does, on runs too long to step.

use crate::support::{Job, Profiled, each};
use translate::{SieveWord, Slot};

/// A dump that never falls due leaves D1 to the model, and changes nothing else.
const WITHOUT_SIEVE: &str = "--dump-every-bb=1000000000000000";
const SHAPES: [&str; 4] = ["--D1=32768,8,64", "--D1=256,2,32", "--D1=49152,12,64", "--D1=131072,16,128"];

fn job(kind: &str) -> Job {
    Job::guest("sieve.c").arg(kind).arg(Slot::Sieve(SieveWord::Bias).offset().to_string())
}

fn assert_same(with_sieve: &Profiled, without: &Profiled, what: &str) {
    for (run, ending) in [(with_sieve, "sieve ran: 1\npassed\n"), (without, "sieve ran: 0\npassed\n")] {
        run.assert_success();
        assert!(run.stdout.ends_with(ending), "{what}: {}", run.stdout);
    }
    with_sieve.costs().assert_same(&without.costs(), what);
}

#[test]
fn in_every_shape_and_for_every_kind_of_access() {
    let kinds = ["mixed", "strings", "lanes", "recursion", "spin", "thrash", "fork", "threads", "restart"];
    each(kinds.map(|kind| (kind.to_owned(), kind)), |kind| {
        let job = job(kind);
        for shape in SHAPES {
            let options = ["--tool=cachesim", "--deterministic", shape];
            assert_same(&job.rgrind(&options), &job.rgrind(&[&options[..], &[WITHOUT_SIEVE]].concat()), shape);
        }
    });
}

/// Each such signal stops the thread wherever it is, as often as not in the sieve's own routine.
#[test]
fn under_a_hail_of_ignored_signals() {
    let job = job("hail");
    let started = job.start(&["--tool=cachesim", "--deterministic"]);
    started.line_after("ready");
    let sent = started.hail_after("go\n", 2000);
    let quiet = job.start(&["--tool=cachesim", "--deterministic", WITHOUT_SIEVE]);
    quiet.line_after("ready");
    quiet.send("go\n");
    assert_same(&started.finish(), &quiet.finish(), &format!("after {sent} signals"));
}
