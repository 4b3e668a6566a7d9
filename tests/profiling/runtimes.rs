//! Real programs and language runtimes print what they print natively.

use crate::support::{Job, Profiled, source};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

fn check(job: Job) -> Profiled {
    let job = job.env("PATH", std::env::var_os("PATH").unwrap()).limit(Duration::from_secs(400));
    let native = job.native();
    native.assert_success();
    assert!(!native.stdout.is_empty());
    let run = job.rgrind(&["--dump-instr=no"]);
    run.assert_like(&native);
    assert!(run.costs().total("Ir") > 500_000);
    run
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn built(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

#[test]
#[ignore = "needs node"]
fn node() {
    check(Job::new("node").arg(source("runtimes/hot.js")));
}

#[test]
#[ignore = "needs a JDK"]
fn java() {
    output(Command::new("javac").arg("-d").arg(built("java")).arg(source("runtimes/Hot.java")));
    check(Job::new("java").args(["-Xmx64m", "-cp"]).arg(built("java")).arg("Hot"));
}

#[test]
#[ignore = "needs python3"]
fn python_with_threads_and_multiprocessing() {
    check(Job::new("/usr/bin/python3").arg("-B").arg(source("runtimes/workers.py")));
}

#[test]
#[ignore = "needs go"]
fn go() {
    let mut compiler = Command::new("go");
    compiler.env("GOCACHE", built("go-cache")).env("GOPATH", built("go-path"));
    output(compiler.args(["build", "-o"]).arg(built("goroutines")).arg(source("runtimes/goroutines.go")));
    let costs = check(Job::new(built("goroutines"))).costs();
    assert!(costs.calls("main.work", "main.depth") >= 100, "{:#?}", costs.arcs.keys());
}

#[test]
#[ignore = "needs the tokio crate"]
fn tokio() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--locked", "--target-dir"]).arg(built("tokio"));
    output(cargo.current_dir(source("runtimes/tokio")));
    check(Job::new(built("tokio/debug/echo")));
}

#[test]
#[ignore = "is slow"]
fn rustc() {
    let root = output(Command::new("rustc").arg("--print=sysroot"));
    let compiler =
        Job::new(Path::new(root.trim()).join("bin/rustc")).args(["-O", "--crate-type=lib", "--emit=asm=-", "sum.rs"]);
    check(compiler.file("sum.rs", "#[no_mangle] pub fn sum(values: &[u32]) -> u32 { values.iter().sum() }"));
}

#[test]
#[ignore = "needs make"]
fn gcc_under_parallel_make() {
    let job = Job::new("make").args(["-sBj2", "run"]);
    let job = job.file("Makefile", "run: main\n\t./main\nmain: main.o answer.o\n");
    let job =
        job.file("main.c", "int answer(void), printf(const char *, ...); int main() { printf(\"%d\", answer()); }");
    let run = check(job.file("answer.c", "int answer(void) { return 42; }"));
    assert!(run.parts().iter().any(|part| part.header("cmd").unwrap().contains("cc1")));
}

#[test]
fn bash() {
    let script = "trap 'echo trapped' USR1; kill -USR1 $$; coproc tr a-z A-Z; echo text >&${COPROC[1]}; \
        exec {from}<&${COPROC[0]} {COPROC[1]}>&-; cat <&$from; sleep 100 & kill -KILL $!; wait $! 2>/dev/null; echo $?; \
        read -t 0.01 < <(sleep 0.5); echo $?; for i in {1..5}; do (exit $i) || echo $? $(echo nested); done";
    check(Job::new("/bin/bash").args(["-c", script]));
}

#[test]
#[ignore = "needs git"]
fn git() {
    let script = "rm -rf a b; git init -q a; cd a; seq 5000 >file; git add file; \
        git -c user.name=name -c user.email=address commit -qm text; git gc -q; \
        git clone -q --no-local . ../b; git -C ../b fsck && git -C ../b ls-tree HEAD";
    check(Job::shell(script));
}

#[test]
#[ignore = "needs python3"]
fn a_server_answers_an_outside_client() {
    let job = Job::new("/usr/bin/python3").arg(source("runtimes/server.py"));
    let server = job.start(&[]);
    let port: u16 = server.line_after("port ").parse().unwrap();
    for word in ["one\n", "two\n", "three\n"] {
        let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        stream.write_all(word.as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        assert_eq!(answer, word.to_uppercase());
    }
    let run = server.finish();
    run.assert_success();
    assert!(run.costs().header("Hazards").unwrap().contains("socket"));
}
