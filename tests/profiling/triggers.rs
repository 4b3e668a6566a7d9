//! Options that name functions: dumps, zeroing, toggles and regions.

use crate::spin;
use crate::support::{Costs, Job, Profiled};

const BARS: u64 = spin(100) + spin(200) + spin(400);
const AFTER_BARS: u64 = spin(800) + spin(1600) + 2 * spin(10) + spin(20) + spin(3200);

fn run(options: &[&str]) -> Profiled {
    let run = Job::guest("triggers.cpp").rgrind(&[&["-q"], options].concat());
    run.assert_success();
    run
}

fn spun(costs: &Costs) -> u64 {
    costs.own("spin", "Ir")
}

fn spun_by_part(options: &[&str]) -> Vec<u64> {
    run(options).parts().iter().map(spun).collect()
}

#[test]
fn a_plain_name_matches_overloads_and_templates_but_no_longer_name() {
    assert_eq!(spun_by_part(&["--dump-before=Foo::bar"]), [0, spin(100), spin(200), spin(400) + AFTER_BARS]);
    assert_eq!(spun_by_part(&["--dump-after=Foo::bar"]), [spin(100), spin(200), spin(400), AFTER_BARS]);
}

#[test]
fn signatures_mangled_names_and_wildcards_match() {
    let collected = |pattern| spun(&run(&[&format!("--toggle-collect={pattern}")]).costs());
    assert_eq!(collected("Foo::bar"), BARS);
    assert_eq!(collected("Foo::bar(int)"), spin(100));
    assert_eq!(collected("Foo::bar(double) const"), spin(200));
    assert_eq!(collected("_ZN3Foo7barrierEv"), spin(800));
    assert_eq!(collected("Foo::b?rr*"), spin(800));
}

#[test]
fn parts_add_up_to_the_undivided_run() {
    let whole = run(&["--tool=cachesim"]).costs();
    let triggers = ["--dump-before=Foo::bar", "--dump-after=Foo::*", "--dump-after=thrower", "--dump-every-bb=20000"];
    for layout in ["--combine-dumps=no", "--combine-dumps=yes", "--separate-threads=yes"] {
        let divided = run(&[&["--tool=cachesim", layout], &triggers[..]].concat()).costs();
        assert!(divided.headers.iter().filter(|(key, _)| key == "part").count() > 8);
        divided.assert_same(&whole, layout);
    }
}

#[test]
fn zeroing_drops_what_came_before() {
    assert_eq!(spun_by_part(&["--zero-before=Foo::barrier"]), [AFTER_BARS]);
}

#[test]
fn a_cold_part_is_not_a_new_call() {
    let run = run(&["--dump-before=with_cold_part*"]);
    assert_eq!(run.parts().len(), 2);
    assert_eq!(run.costs().calls("with_cold_part(bool)", "rarely()"), 2);
}

#[test]
fn an_exception_ends_a_toggle() {
    let costs = run(&["--toggle-collect=thrower"]).costs();
    assert_eq!(costs.incoming("__cxa_throw", "calls"), 1);
    assert_eq!(spun(&costs), 0);
    assert_eq!(run(&[]).costs().calls("main", "after_catch()"), 1);
}

#[test]
fn toggles_flip_where_regions_nest_and_follow_threads() {
    assert_eq!(spun_by_part(&["--toggle-collect=outer", "--toggle-collect=Foo::barrier"]), [0]);
    assert_eq!(spun_by_part(&["--collect-in=outer", "--collect-in=Foo::barrier"]), [spin(800) + spin(1600)]);
}

#[test]
fn a_pattern_that_never_matched_gets_a_warning_with_the_nearest_name() {
    assert_eq!(run(&["--dump-before=Foo::bar"]).stderr, "");
    let warning = &run(&["--dump-before=Foo::barier"]).stderr;
    assert!(warning.contains("Foo::barier") && warning.contains("Foo::barrier"), "{warning}");
    let warning = &run(&["--dump-before=Foo::only_inlined"]).stderr;
    assert!(warning.replace("only_inlined", "").contains("inlined"), "{warning}");
}

#[test]
fn a_run_that_collected_nothing_says_so() {
    let run = run(&["--collect-atstart=no"]);
    assert!(run.stderr.contains("NOTHING WAS COLLECTED"), "{}", run.stderr);
}

#[test]
fn inlined_functions_get_frames_of_their_own_on_request() {
    let (plain, framed) = (run(&[]).costs(), run(&["--inline-frames=yes"]).costs());
    let is_inlined = |name: &String| name.starts_with("Foo::only_inlined");
    assert!(!plain.functions.keys().any(is_inlined));
    assert!(framed.arcs.keys().any(|(caller, callee)| caller == "main" && is_inlined(callee)));
    framed.assert_same_instructions(&plain, "with and without frames");
}

#[test]
fn fast_forward_starts_either_engine_at_the_function() {
    for engine in ["--engine=translate", "--engine=step"] {
        let costs = run(&["--fast-forward=after_catch", engine]).costs();
        assert_eq!(spun(&costs), spin(3200), "{engine}");
        assert!(costs.header("Hazards").unwrap().contains("fast-forward"));
    }
}
