//! Real servers answer a client that is outside the process tree, on the loopback interface.

use crate::support::{Job, Started, guest, is_alive, wait_until};
use nix::sys::signal::Signal;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn connect(server: &Started, port: u16) -> TcpStream {
    let attempt = || TcpStream::connect(("127.0.0.1", port));
    wait_until("the server to listen", || attempt().is_ok() || !is_alive(server.pid()));
    attempt().unwrap()
}

#[track_caller]
fn assert_ends_with_cost_in(server: Started, object: &str) {
    server.signal(Signal::SIGTERM);
    let run = server.finish();
    run.assert_success();
    let costs = run.costs();
    assert!(costs.instructions.keys().any(|(name, _)| name.starts_with(object)));
    assert!(costs.header("Hazards").unwrap().contains("socket"));
}

#[test]
#[ignore = "needs redis-server"]
fn a_redis_key_expires_on_time() {
    let port = free_port();
    let job = Job::new("redis-server").args(["--bind", "127.0.0.1", "--save", "", "--port", &port.to_string()]);
    let server = job.start(&[]);
    let mut stream = BufReader::new(connect(&server, port));
    let mut ask = |command: &str| {
        let mut answer = String::new();
        stream.get_mut().write_all(format!("{command}\r\n").as_bytes()).unwrap();
        stream.read_line(&mut answer).unwrap();
        answer.trim_end().to_owned()
    };
    assert_eq!(ask("PING"), "+PONG");
    let start = Instant::now();
    assert_eq!(ask("SET key value PX 1000"), "+OK");
    // Each question ends the server's wait early. Together, the pauses between them are several lifetimes.
    let is_gone = (0..200).any(|_| (std::thread::sleep(Duration::from_millis(20)), ask("EXISTS key")).1 == ":0");
    assert!(is_gone && start.elapsed() > Duration::from_millis(900), "after {:?}", start.elapsed());
    assert_ends_with_cost_in(server, "redis");
}

#[test]
#[ignore = "needs nginx"]
fn nginx_serves_from_its_workers() {
    let port = free_port();
    let settings = format!(
        "daemon off; worker_processes 2; pid nginx.pid; events {{}}
        http {{
            access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
            uwsgi_temp_path .; scgi_temp_path .;
            server {{ listen 127.0.0.1:{port}; location / {{ return 200 'hello from $uri'; }} }}
        }}"
    );
    let job =
        Job::new("/usr/sbin/nginx").args(["-e", "stderr", "-p", ".", "-c", "settings"]).file("settings", settings);
    let server = job.start(&[]);
    for page in ["/one", "/two", "/three"] {
        let (mut stream, mut answer) = (connect(&server, port), String::new());
        write!(stream, "GET {page} HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        assert!(answer.ends_with(&format!("hello from {page}")), "{answer}");
    }
    assert_ends_with_cost_in(server, "nginx");
}

fn postgres_tool(name: &str) -> PathBuf {
    std::fs::read_dir("/usr/lib/postgresql").unwrap().next().unwrap().unwrap().path().join("bin").join(name)
}

#[test]
#[ignore = "needs postgresql"]
fn postgresql_answers_queries() {
    // It refuses to run as root, so the profiled command gives that up first.
    let unprivileged = |tool| Job::new(guest("machine/confine.c")).arg("unprivileged").arg(postgres_tool(tool));
    let (port, setup) =
        (free_port().to_string(), unprivileged("initdb").args(["-NU", "tester", "-A", "trust", "data"]));
    std::fs::set_permissions(setup.folder(), PermissionsExt::from_mode(0o777)).unwrap();
    setup.native().assert_success();

    let job = unprivileged("postgres").args(["-h", "127.0.0.1", "-k", "", "-p", &port, "-D"]);
    let job = job.arg(setup.folder().join("data"));
    let server = job.start(&[]);
    let query = "create temporary table t as select generate_series(1, 1000) n; select pg_sleep(0.1), sum(n) from t";
    let client = Job::new(postgres_tool("psql")).args(["-qAth", "127.0.0.1", "-p", &port, "-U", "tester"]);
    let client = client.args(["-c", query, "postgres"]);
    wait_until("an answer", || client.native().status.success() || !is_alive(server.pid()));
    assert_eq!(client.native().stdout, "|500500\n");
    assert_ends_with_cost_in(server, "postgres");
}
