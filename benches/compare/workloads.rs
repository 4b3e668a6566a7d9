//! The commands that are timed.

use crate::inputs;
use crate::support::{Job, guest};
use std::time::Duration;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Group {
    /// Computation, for a fraction of a second natively.
    Speed,
    /// Little but start-up.
    Startup,
    /// System calls and hand-offs between threads.
    Kernel,
    /// One request to the kernel, again and again.
    Calls,
    /// Many short processes.
    Processes,
}

pub struct Workload {
    pub name: &'static str,
    pub group: Group,
    command: fn() -> Job,
}

impl Workload {
    pub fn job(&self, is_on_one_core: bool) -> Job {
        let job = (self.command)().limit(Duration::from_secs(600));
        if is_on_one_core { job.under([guest("machine/confine.c"), "one-core".into()]) } else { job }
    }
}

const fn workload(name: &'static str, group: Group, command: fn() -> Job) -> Workload {
    Workload { name, group, command }
}

pub const ALL: [Workload; 21] = [
    workload("gzip", Group::Speed, || with_words(Job::new("gzip").args(["-6", "-c", "words.txt"]))),
    workload("sqlite", Group::Speed, || Job::new("sqlite3").args([":memory:", include_str!("join.sql")])),
    workload("python", Group::Speed, || Job::new("python3").args(["-c", include_str!("dicts.py")])),
    workload("cc1", Group::Speed, compiler),
    workload("matrix", Group::Speed, || Job::guest("work/matrix.c")),
    workload("collections", Group::Speed, || Job::guest("work/collections.rs")),
    workload("true", Group::Startup, || Job::new("/bin/true")),
    workload("python-start", Group::Startup, || Job::new("python3").args(["-c", "pass"])),
    workload("syscalls", Group::Kernel, || with_words(Job::new("dd").args(["if=words.txt", "of=/dev/null", "bs=16"]))),
    workload("queue", Group::Kernel, || Job::guest("work/queue.c").arg("200000")),
    workload("clock", Group::Calls, || often("clock", 1_500_000)),
    workload("rdtsc", Group::Calls, || often("rdtsc", 3_000_000)),
    workload("signal", Group::Calls, || often("signal", 40_000)),
    workload("io", Group::Calls, || often("io", 100_000)),
    workload("echo", Group::Calls, || often("echo", 40_000)),
    workload("thread", Group::Calls, || often("thread", 5_000)),
    workload("maps", Group::Calls, || often("maps", 15_000)),
    workload("remap", Group::Calls, || often("remap", 50_000)),
    workload("fork", Group::Calls, || often("fork", 200)),
    workload("execs", Group::Processes, || Job::shell("for i in $(seq 40); do expr $i + 1; done")),
    workload("pipelines", Group::Processes, || {
        Job::shell("for i in $(seq 13); do echo $i | tr 1 2 | sort | wc -l; done")
    }),
];

fn often(request: &str, times: u32) -> Job {
    Job::guest("work/often.c").arg(request).arg(times.to_string())
}

fn with_words(job: Job) -> Job {
    inputs::write_words(&job.folder().join("words.txt")).unwrap();
    job
}

fn compiler() -> Job {
    let path = Job::new("gcc").arg("-print-prog-name=cc1").native().stdout;
    Job::new(path.trim()).args(["-quiet", "-O2", "functions.c", "-o", "-"]).file("functions.c", inputs::functions())
}
