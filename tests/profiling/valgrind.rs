//! Valgrind's options give Valgrind's results.

use crate::spin;
use crate::support::{Costs, Job, Profiled, each};

const GEOMETRY: [&str; 3] = ["--I1=32768,8,64", "--D1=4096,2,64", "--LL=65536,4,64"];

/// Those that simulate caches get a geometry, since Valgrind's default is the host's.
const OPTIONS: [&str; 26] = [
    "--dump-line=yes",
    "--dump-instr=yes",
    "--dump-instr=yes --dump-line=no --compress-pos=no --compress-strings=no",
    "--cache-sim=yes",
    "--branch-sim=yes",
    "--simulate-wb=yes",
    "--simulate-hwpref=yes",
    // Callgrind loses the use of a line that LL evicts while a first-level cache holds it, so this LL evicts nothing.
    "--cacheuse=yes --dump-instr=yes --LL=1048576,16,64",
    "--collect-bus=yes",
    "--collect-jumps=yes --dump-instr=yes",
    "--collect-systime=yes",
    "--separate-callers=1",
    "--separate-callers=3",
    "--separate-callers2=leaf",
    "--separate-recs=1",
    "--separate-recs=4",
    "--fn-skip=shared",
    "--separate-threads=yes",
    "--toggle-collect=right",
    "--toggle-collect=right --toggle-collect=shared",
    "--toggle-collect=p?ng --collect-atstart=yes",
    "--zero-before=right",
    "--dump-before=shared",
    "--dump-after=direct",
    "--dump-after=left --combine-dumps=yes",
    "--tool=cachegrind --cache-sim=yes --branch-sim=yes --vex-guest-chase=no",
];

/// Leaves out `_start`, whose last block Callgrind loses, and times.
fn comparable(mut costs: Costs) -> Costs {
    let is_start = |name: &String| name.starts_with("_start");
    costs.functions.retain(|name, _| !is_start(name));
    costs.arcs.retain(|(caller, _), _| !is_start(caller));
    for counts in costs.functions.values_mut().chain(costs.arcs.values_mut()) {
        counts.0.remove("sysTime");
    }
    costs.lines.clear();
    costs.instructions.clear();
    costs
}

fn both(job: &Job, options: &[&str]) -> [Profiled; 2] {
    let (ours, theirs) = (job.rgrind(options), job.valgrind(options));
    theirs.assert_success();
    ours.assert_like(&theirs);
    [ours, theirs]
}

#[test]
#[ignore = "needs valgrind"]
fn each_option_gives_the_same_parts() {
    let job = Job::guest("options/shapes.S");
    each(OPTIONS.map(|options| (options.to_owned(), options)), |text| {
        let tool = (!text.contains("--tool")).then_some("--tool=callgrind");
        let geometry = GEOMETRY.into_iter().filter(|_| text.contains("cache") || text.contains("simulate"));
        let options: Vec<_> =
            tool.into_iter().chain(["--show-below-main=yes"]).chain(geometry).chain(text.split(' ')).collect();
        let [ours, theirs] = both(&job, &options).map(|run| run.parts());
        assert_eq!(ours.len(), theirs.len(), "parts");
        for (ours, theirs) in ours.into_iter().zip(theirs) {
            for key in ["events", "positions", "part", "thread", "Trigger"] {
                assert_eq!(ours.header(key), theirs.header(key));
            }
            comparable(ours).assert_same(&comparable(theirs), "rgrind and Valgrind");
        }
    });
}

/// Valgrind's result for this option changes with unrelated ones, so it is no judge of it.
#[test]
fn depths_of_recursion_can_be_set_for_one_function() {
    let costs = Job::guest("options/shapes.S").rgrind(&["--separate-recs3=direct"]).costs();
    let functions = ["direct", "direct'2", "direct'3", "direct'4", "ping'3"];
    assert_eq!(functions.map(|name| costs.own(name, "Ir")), [5, 5, 14, 0, 0]);
}

#[test]
#[ignore = "needs valgrind and its headers"]
fn client_requests_give_the_same_answers_and_parts() {
    let job = Job::guest("options/requests.c");
    for start in ["--instr-atstart=yes", "--instr-atstart=no"] {
        let [ours, theirs] = both(&job, &["--tool=callgrind", start]).map(|run| {
            assert!(run.stderr.contains("** text   -42 0x10000000000 z%\n"), "{}", run.stderr);
            let functions = ["dropped", "first", "hidden", "second", "stopped", "third"];
            let describe =
                |part: &Costs| (part.header("Trigger").map(String::from), functions.map(|name| part.own(name, "Ir")));
            run.parts().iter().map(describe).collect::<Vec<_>>()
        });
        assert_eq!((ours.len(), &ours), (3, &theirs));
    }
}

#[test]
#[ignore = "needs Valgrind's headers"]
fn cachegrinds_requests_start_and_stop_it() {
    let costs = Job::guest("options/requests.c")
        .arg("cachegrind")
        .rgrind(&["--tool=cachegrind", "--instr-at-start=no"])
        .costs();
    assert_eq!(["first", "stopped"].map(|name| costs.own(name, "Ir")), [spin(200), 0]);
}

/// The C library is left out: Valgrind loads a library of its own, and puts everything at other addresses.
#[test]
#[ignore = "needs valgrind"]
fn a_real_program_gets_callgrinds_count_for_each_instruction() {
    let job = Job::new("gzip").args(["-c", "/bin/sh"]);
    let [ours, theirs] = both(&job, &["--tool=callgrind", "--dump-instr=yes", "--skip-plt=no"]).map(|run| run.costs());
    let own_code: Vec<_> = theirs.instructions.iter().filter(|((object, _), _)| object == "gzip").collect();
    assert!(own_code.len() > 1000);
    for (place, counts) in own_code {
        assert_eq!(ours.instructions.get(place), Some(counts), "{place:x?}");
    }
    assert!(ours.total("Ir").abs_diff(theirs.total("Ir")) < theirs.total("Ir") / 100);
}
