//! How many requests Redis serves to `redis-benchmark`, which runs natively.

use crate::support::{Job, RGRIND, valgrind};
use std::ffi::OsString;
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::time::Duration;

const SOCKET: &str = "redis.sock";

fn requests_per_second(profiler: &[OsString]) -> f64 {
    let job = Job::new("redis-server").args(["--port", "0", "--unixsocket", SOCKET, "--save", ""]);
    let mut server = job.command(profiler).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let socket = job.folder().join(SOCKET);
    while UnixStream::connect(&socket).is_err() {
        assert!(server.try_wait().unwrap().is_none(), "Redis has not started");
        std::thread::sleep(Duration::from_millis(50));
    }
    let client = |program| Job::new(program).arg("-s").arg(&socket);
    let table = client("redis-benchmark").args(["-t", "set", "-n", "100000", "--csv"]).native().stdout;
    client("redis-cli").arg("shutdown").native();
    server.wait().unwrap();
    table.lines().last().and_then(|row| row.split('"').nth(3)?.parse().ok()).expect("a rate")
}

pub fn print() {
    let profilers = [vec![], vec![valgrind(), "--tool=callgrind".into()], vec![RGRIND.into()]];
    let best = |profiler: Vec<OsString>| (0..3).map(|_| requests_per_second(&profiler)).fold(0.0, f64::max);
    let [native, reference, ours] = profilers.map(best);
    println!("\nredis: SET requests a second, from 50 clients\n");
    println!("| native | Callgrind | rgrind | speed-up |\n|--:|--:|--:|--:|");
    println!("| {native:.0} | {reference:.0} | {ours:.0} | {:.2} |", ours / reference);
}
