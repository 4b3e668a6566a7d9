//! Whether cost grows with the work, and with nothing else.

use crate::inputs;
use crate::measure::{Measurement, Profiler};
use crate::support::{Job, guest_with};
use std::iter::repeat_n;

pub fn print() {
    println!("\nscaling: a small and a large case under rgrind\n");
    println!("| case | small s | large s | ratio | small MB | large MB |\n|---|--:|--:|--:|--:|--:|");
    let calls = |count: &str| Job::guest("work/calls.c").arg(count);
    let long_run = |rounds| (Job::guest("long_run.c").arg(rounds), &["--tool=cachesim"][..]);
    let threads = |count| (Job::guest("threads.c").args(["together", count]), &[][..]);
    let dumps = |count| (calls(count), &["--dump-before=step"][..]);
    print_row("a run ten times longer", long_run("500000"), long_run("5000000"));
    print_row("100 and 1,000 threads", threads("100"), threads("1000"));
    print_row("1,000 and 10,000 dumps", dumps("1000"), dumps("10000"));
    print_row("a million calls, then toggled", (calls("1000000"), &[]), (calls("1000000"), &["--toggle-collect=step"]));
    print_row("120 MB more debug information", (calls("1000"), &[]), (heavy_with_debug_information().arg("1000"), &[]));
}

fn print_row(name: &str, small: (Job, &'static [&'static str]), large: (Job, &'static [&'static str])) {
    let [small, large] = [small, large].map(|(job, options)| Measurement::take(&job, Profiler::Rgrind(options)));
    let ratio = large.seconds / small.seconds;
    println!(
        "| {name} | {:.3} | {:.3} | {ratio:.2} | {} | {} |",
        small.seconds, large.seconds, small.peak_mib, large.peak_mib
    );
}

/// Links one compilation unit many times over, which is much quicker than compiling as many.
fn heavy_with_debug_information() -> Job {
    const BYTES: u64 = 120 << 20;
    let job = Job::new("./heavy").file("idle.c", inputs::idle_unit());
    let compile = |arguments: &[&str]| {
        let status = std::process::Command::new("gcc").args(arguments).current_dir(job.folder()).status();
        assert!(status.unwrap().success());
    };
    compile(&["-O1", "-g", "-c", "idle.c"]);
    compile(&["-shared", "-nostdlib", "idle.o", "-o", "once"]);
    compile(&["-shared", "-nostdlib", "-s", "idle.o", "-o", "stripped"]);
    let size = |name| job.folder().join(name).metadata().unwrap().len();
    let copies = repeat_n("idle.o", (BYTES / (size("once") - size("stripped"))) as usize);
    let main = guest_with("work/calls.c", &["-c"]);
    compile(&copies.chain([main.to_str().unwrap(), "-o", "heavy"]).collect::<Vec<_>>());
    job
}
