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

pub const ALL: [Workload; 10] = [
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
];

fn with_words(job: Job) -> Job {
    inputs::write_words(&job.folder().join("words.txt")).unwrap();
    job
}

fn compiler() -> Job {
    let path = Job::new("gcc").arg("-print-prog-name=cc1").native().stdout;
    Job::new(path.trim()).args(["-quiet", "-O2", "functions.c", "-o", "-"]).file("functions.c", inputs::functions())
}
