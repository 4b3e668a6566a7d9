//! The limits, privileges and features of a host act on the program as they do natively.

use crate::spin;
use crate::support::{Job, RGRIND, guest};

fn job(way: &str) -> Job {
    Job::guest("hosts/surroundings.c").arg(way)
}

/// Runs the job after a shell command, such as `ulimit`.
fn after(command: &str, job: Job) -> Job {
    job.under(["sh", "-c", &format!("{command}; exec \"$@\""), "sh"])
}

fn confined(how: &str, job: Job) -> Job {
    job.under([guest("machine/confine.c"), how.into()])
}

#[test]
fn a_program_may_change_its_user_under_a_root_that_may_not_trace_others() {
    let run = confined("container", job("change_user")).rgrind(&[]);
    run.assert_success();
    assert_eq!(run.costs().own("work", "Ir"), spin(1000));
}

#[test]
fn rgrinds_own_needs_do_not_count_against_the_programs_limits() {
    after("ulimit -Sn 64", job("many_children")).rgrind(&[]).assert_success();
    let confine = guest("machine/confine.c");
    for (limit, way) in [("-s 65536", "raise_stack_limit"), ("-Sl 8192", "lock_memory")] {
        let job = after(&format!("ulimit {limit}; set -- {} powerless \"$@\"", confine.display()), job(way));
        let native = job.native();
        native.assert_success();
        job.rgrind(&[]).assert_like(&native);
    }
}

#[test]
fn a_stack_that_is_too_small_for_rgrind_gets_a_message() {
    let outcome = Job::shell(&format!("ulimit -s 64; {RGRIND} true")).native();
    assert!(outcome.status.code() == Some(1) && outcome.stderr.contains("ulimit -s"), "{outcome:?}");
}

#[test]
fn a_closed_descriptor_stays_closed() {
    assert_eq!(after("exec >&-", Job::new("/bin/echo").arg("text")).rgrind(&[]).status.code(), Some(1));
}

#[test]
fn a_program_that_is_linked_high_stays_there() {
    let run = Job::guest("hosts/linked_high.S").rgrind(&[]);
    run.assert_success();
    assert_eq!(run.costs().total("Ir"), 6);
}

#[test]
fn code_in_memory_that_is_executable_by_personality_is_counted() {
    let costs = job("read_implies_exec").rgrind(&[]).costs();
    assert!(costs.functions.values().any(|counts| counts.get("Ir") == 20_002), "{:?}", costs.functions);
}

#[test]
fn io_uring_is_refused_by_name_unless_it_is_allowed() {
    let refused = job("ring").rgrind(&[]);
    assert_eq!(refused.stdout, format!("io_uring_setup gives error {}\n", libc::ENOSYS));
    assert!(refused.stderr.contains("io_uring_setup; --io-uring=yes allows it"), "{}", refused.stderr);
    for option in ["--io-uring=yes", "--tool=callgrind"] {
        let run = job("ring").rgrind(&[option]);
        run.assert_like(&job("ring").native());
        assert!(run.costs().header("Hazards").unwrap().contains("io_uring"));
    }
}

#[test]
fn all_that_the_machines_folders_list_can_be_read() {
    let run = job("walk_machine").rgrind(&[]);
    run.assert_success();
    assert!(run.stdout.contains("cpu3/cache/index3/shared_cpu_map\n") && !run.stdout.contains("cpu4"));
}

#[test]
#[ignore = "needs lscpu and hwloc"]
fn tools_that_describe_a_machine_agree_with_cpuid() {
    let lscpu = Job::new("lscpu").rgrind(&[]).stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    for fact in ["CPU(s): 4", "i7-4910MQ", "L1d cache: 128 KiB (4 instances)", "L3 cache: 8 MiB (1 instance)"] {
        assert!(lscpu.contains(fact), "{fact}: {lscpu}");
    }
    let lstopo = Job::new("lstopo-no-graphics").rgrind(&[]);
    assert_eq!(lstopo.stdout.matches("L1d L#").count(), 4, "{}", lstopo.stdout);
    assert!(!lstopo.stderr.contains("invalid information"), "{}", lstopo.stderr);
}
