//! The C header and the Rust crate through which a program talks to rgrind.

use crate::spin;
use crate::support::{Job, Profiled, guest_with};
use std::hint::black_box;

const UNANSWERED: &str = "running 0, counted 0 0, difference 0\n";

fn triggers(run: &Profiled) -> Vec<String> {
    run.parts().iter().map(|part| part.header("Trigger").unwrap().to_owned()).collect()
}

const TRIGGERS: [&str; 3] = ["Client Request: a label", "Client Request", "Program termination"];

#[test]
fn the_header_is_harmless_natively_and_when_disabled() {
    assert_eq!(Job::guest("client.c").native().stdout, UNANSWERED);
    let run = Job::new(guest_with("client.c", &["-DRGRIND_DISABLE"])).rgrind(&[]);
    assert_eq!((run.stdout.as_str(), run.parts().len()), (UNANSWERED, 1));
}

#[test]
fn the_header_compiles_cleanly_in_every_dialect() {
    let header = concat!(env!("CARGO_MANIFEST_DIR"), "/client/include/rgrind.h");
    for dialect in ["-xc -std=c89", "-xc -std=c17 -masm=intel", "-xc++ -std=c++98", "-xc++ -std=c++20"] {
        let compiler = Job::new("gcc").args(dialect.split(' ')).args(["-include", header, "-S", "main"]);
        let compiler = compiler.args(["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]);
        compiler.file("main", "int main(void) { return rgrind_is_running(); }\n").native().assert_success();
    }
}

#[test]
fn the_header_reads_counts_and_divides_the_profile() {
    for optimisation in ["-O0", "-O2"] {
        let job = Job::new(guest_with("client.c", &[optimisation]));
        assert_eq!(job.rgrind(&["--tool=cachesim"]).stdout, "running 1, counted 1 1, difference 1000\n");
        let run = job.rgrind(&[]);
        assert_eq!(run.stdout, "running 1, counted 1 0, difference 1000\n");
        assert_eq!(
            run.parts().iter().map(|part| part.own("spin", "Ir")).collect::<Vec<_>>(),
            [100, 200, 1600].map(spin)
        );
        assert_eq!(triggers(&run), TRIGGERS);
    }
}

#[inline(never)]
fn cost_of_counting_to(limit: u64) -> Option<u64> {
    rgrind_client::measure(c"Ir", || (0..limit).for_each(|number| _ = black_box(number))).1
}

/// What a user's test would do, with rgrind as Cargo's runner. This one runs natively first, and then runs itself.
#[test]
fn the_crate_measures_a_region_of_a_test() {
    let costs = [1000, 2000, 3000].map(cost_of_counting_to);
    rgrind_client::zero();
    rgrind_client::dump_as(c"a label");
    rgrind_client::toggle_collect();
    let hidden = cost_of_counting_to(1000);
    rgrind_client::toggle_collect();
    rgrind_client::dump();
    rgrind_client::stop();
    let stopped = cost_of_counting_to(1000);
    rgrind_client::start();

    if rgrind_client::is_running() {
        let [small, medium, large] = costs.map(Option::unwrap);
        assert!(medium - small >= 1000 && large - medium == medium - small, "{costs:?}");
        assert_eq!([hidden, stopped, rgrind_client::count(c"no such event")], [Some(0), Some(0), None]);
    } else {
        assert_eq!((costs, hidden, stopped), ([None; 3], None, None));
        let this_test = Job::new(std::env::current_exe().unwrap()).arg("the_crate_measures_a_region_of_a_test");
        let run = this_test.rgrind(&[]);
        run.assert_success();
        assert_eq!(triggers(&run), TRIGGERS);
    }
}
