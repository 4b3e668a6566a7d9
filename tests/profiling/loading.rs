//! Every way of linking and loading gives the same functions and calls.

use crate::spin;
use crate::support::{Costs, Job, each, guest_with, source};
use std::path::PathBuf;

fn library(flags: &[&str]) -> PathBuf {
    guest_with("loading/library.c", &[&["-shared", "-fPIC"], flags].concat())
}

fn linked_to_library(flags: &[&str]) -> Job {
    Job::new(guest_with("loading/caller.c", &[&[library(&[]).to_str().unwrap()], flags].concat()))
}

fn costs(job: &Job, options: &[&str]) -> Costs {
    let run = job.rgrind(options);
    run.assert_like(&job.native());
    run.costs()
}

fn assert_direct_calls(costs: &Costs) {
    assert_eq!((costs.calls("main", "local_spin"), costs.own("local_spin", "Ir")), (1, spin(100)));
    assert_eq!((costs.calls("main", "library_spin"), costs.arc("main", "library_spin", "Ir")), (3, 3 * spin(1000)));
    assert!(costs.lines.keys().any(|(file, _)| file == "caller.c"), "no line numbers");
}

#[test]
fn kinds_of_executable() {
    let library = source("loading/library.c");
    each(["-pie", "-no-pie", "-static", "-static-pie"].map(|kind| (kind.to_owned(), kind)), |kind| {
        let job = Job::new(guest_with("loading/caller.c", &[kind, library.to_str().unwrap()]));
        assert_direct_calls(&costs(&job, &[]));
    });
}

#[test]
fn kinds_of_linker_stub_are_skipped() {
    let kinds: [&[&str]; 6] = [
        &["-Wl,-z,lazy"],
        &["-Wl,-z,now"],
        &["-fno-plt"],
        &["-no-pie", "-fno-pie"],
        &["-fcf-protection", "-Wl,-z,ibtplt,-z,lazy"],
        &["-fcf-protection", "-Wl,-z,ibtplt,-z,now"],
    ];
    each(kinds.map(|flags| (flags.join(" "), flags)), |flags| {
        assert_direct_calls(&costs(&linked_to_library(flags), &[]))
    });
}

#[test]
fn the_lazy_resolver_is_a_sibling_of_its_target() {
    let [lazy, eager] = ["-Wl,-z,lazy", "-Wl,-z,now"].map(|flag| costs(&linked_to_library(&[flag]), &[]));
    let callees = |costs: &Costs| costs.arcs.keys().filter(|(caller, _)| caller == "main").count();
    assert_eq!(callees(&lazy), callees(&eager) + 1);
    assert_eq!(lazy.incoming("library_spin", "calls"), lazy.calls("main", "library_spin"));
}

#[test]
fn a_stub_is_a_function_on_request() {
    let costs = costs(&linked_to_library(&["-Wl,-z,now"]), &["--skip-plt=no"]);
    let (stub, _) = costs.arcs.keys().find(|(_, callee)| callee == "library_spin").unwrap();
    assert!(stub.ends_with("[PLT]"), "{stub}");
    assert_eq!((costs.calls("main", stub), costs.own(stub, "Ir")), (3, 3));
}

#[test]
fn a_skipped_object_is_charged_to_its_callers() {
    let job = linked_to_library(&[]);
    let (plain, skipping) = (costs(&job, &[]), costs(&job, &[&format!("--obj-skip={}", library(&[]).display())]));
    assert_eq!(skipping.own("library_spin", "Ir"), 0);
    assert_eq!(skipping.own("main", "Ir"), plain.own("main", "Ir") + 3 * spin(1000));
    assert_eq!(skipping.total("Ir"), plain.total("Ir"));
}

#[test]
fn libraries_that_take_turns_at_one_address_stay_apart() {
    let libraries = [library(&["-DNAME=first_spin"]), library(&["-DNAME=other_spin"])];
    let costs = costs(&Job::new(guest_with("loading/caller.c", &["-DDLOPEN"])).args(libraries), &[]);
    assert_eq!(costs.own("first_spin", "Ir"), 2 * spin(1000));
    assert_eq!(costs.own("other_spin", "Ir"), spin(1000));
}

#[test]
fn a_program_may_be_started_through_the_dynamic_linker() {
    let program = guest_with("loading/caller.c", &[library(&[]).to_str().unwrap()]);
    assert_direct_calls(&costs(&Job::new("/lib64/ld-linux-x86-64.so.2").arg(program), &[]));
}

#[test]
fn a_script_runs_its_interpreter() {
    let costs = costs(&Job::new(source("loading/script")).args(["two words", "", "--tool=x"]), &[]);
    assert!(costs.total("Ir") > 100_000);
}

#[test]
fn a_stripped_program_keeps_its_functions_apart() {
    let costs = costs(&linked_to_library(&["-s"]), &[]);
    let (caller, _) = costs.arcs.keys().find(|(_, callee)| callee == "library_spin").unwrap();
    assert!(caller.starts_with("0x"), "{caller}");
    assert_eq!((costs.calls(caller, "library_spin"), costs.incoming(caller, "calls")), (3, 1));
}

#[test]
fn every_format_of_debug_information_gives_the_same_lines() {
    let lines = |flag| {
        let mut lines = costs(&linked_to_library(&[flag]), &[]).lines;
        lines.retain(|(file, _), _| file == "caller.c");
        lines
    };
    let expected = lines("-gdwarf-5");
    assert!(expected.len() > 3);
    assert_eq!(lines("-gdwarf-4"), expected);
    assert_eq!(lines("-gz"), expected);
}
