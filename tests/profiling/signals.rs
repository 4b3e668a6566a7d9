//! Signals leave the costs of the code that they interrupt exact.

use crate::spin;
use crate::support::Job;

#[test]
fn handlers_are_roots_and_cost_the_interrupted_code_nothing() {
    let run = Job::guest("handlers.c").rgrind(&["--tool=cachesim"]);
    let costs = run.costs();
    assert_eq!(run.stdout, "20 20 1\n", "a tick for each million instructions");
    assert_eq!(costs.arc("main", "interrupted", "Ir"), spin(10_250_000));
    assert_eq!((costs.calls("on_tick", "in_handler"), costs.own("in_handler", "Ir")), (20, 20 * spin(10)));
    assert_eq!(costs.incoming("on_tick", "calls"), 0);
}

#[test]
fn an_instruction_that_faults_and_is_retried_counts_once() {
    let costs = Job::guest("handlers.c").rgrind(&["--tool=cachesim"]).costs();
    assert!(costs.own("on_fault", "Ir") > 0);
    assert_eq!(["Ir", "Dr"].map(|event| costs.arc("main", "faulting", event)), [6, 2]);
}

#[test]
fn signals_of_the_real_clock_lose_no_instruction() {
    let run = Job::guest("handlers.c").arg("until-interrupted").rgrind(&["--clock=real"]);
    let numbers: Vec<u64> = run.stdout.split_whitespace().map(|word| word.parse().unwrap()).collect();
    let (costs, [ticks, interruptions, runs]) = (run.costs(), numbers.try_into().unwrap());
    assert!(interruptions >= 20);
    assert_eq!(costs.own("interrupted", "Ir"), runs * spin(10_250_000));
    assert_eq!(costs.own("in_handler", "Ir"), ticks * spin(10));
}
