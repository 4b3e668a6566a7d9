//! `rgrind.toml` as people write and save it.

use rgrind_report::check::Suite;
use std::path::Path;

const FULL: &str = r#"
baselines = "bench marks"

[defaults]
limits = { Ir = "1%" }
env = { LANG = "C" }

[[bench]]
name = "café"
command = ["./my prog", 3]
cwd = "data"
stdin = "in put.txt"
function = "Parser::parse"
limits = { D1mr = "+50", CEst = 2_000_000 }
function_limits = { "lex" = { Ir = "2.5%" } }
options = ["--D1=65536,4,64"]
exit_code = 1
timeout = 60

[[bench]]
name = "b"
command = ["true"]

[[bench]]
name = "c"
command = ["true"]
"#;

fn parse(bytes: impl AsRef<[u8]>) -> Result<Suite, String> {
    Suite::parse(Path::new("rgrind.toml"), bytes.as_ref()).map_err(|error| error.to_string())
}

#[test]
fn the_way_it_is_saved_or_spelt_makes_no_difference() {
    let utf16 = format!("\u{feff}{FULL}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{}", FULL.replace('\n', "\r\n")),
        FULL.replace('\n', "\r"),
        FULL.trim().replace('"', "'"),
        FULL.replace("Ir", "ir").replace("1%", "+1.0 %").replace("\"+50\"", "+50"),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(parse(bytes).unwrap(), parse(FULL).unwrap());
    }
}

#[test]
fn a_mistake_gets_its_line_and_a_remedy() {
    for (right, wrong, expected) in [
        ("command = [\"./my", "comand = [\"./my", "line 10: unknown key `comand`; did you mean `command`?"),
        ("name = \"b\"", "Name = \"b\"", "line 21: unknown key `Name`; did you mean `name`?"),
        ("[defaults]", "[default]", "line 4: unknown key `default`; did you mean `defaults`?"),
        ("D1mr =", "D1rm =", "line 14: unknown event `D1rm`; did you mean `D1mr`?"),
        ("D1mr =", "D1rate =", "line 14: D1rate is a rate"),
        ("\"1%\"", "0.01", "line 5: `Ir` must be a limit"),
        ("\"1%\"", "\"1,5%\"", "line 5: `1,5%` is not a limit"),
        ("\"1%\"", "1%", "a percentage needs quotes"),
        ("\"data\"", "“data”", "use straight quotes"),
        ("[\"./my prog\", 3]", "\"./prog 3\"", "line 10: `command` must be a list"),
        ("name = \"c\"", "name = \"B\"", "already is a benchmark named `B`"),
        ("name = \"c\"", "", "line 24: this benchmark has no `name`"),
        ("exit_code = 1", "exit_code = 256", "line 17: `exit_code` must be a number from 0 to 255"),
        ("\"--D1=65536,4,64\"", "\"--D1\", \"1\"", "line 16: `1` is not an option"),
        (FULL, "", "there is no benchmark"),
    ] {
        let error = parse(FULL.replace(right, wrong)).unwrap_err();
        assert!(error.contains(expected), "{wrong}: {error}");
    }
    assert!(parse(b"\n# caf\xe9\n").unwrap_err().contains("line 2: this is not UTF-8"));
}

#[test]
fn shards_share_out_the_suite() {
    let names = |patterns: &[&str], shard: &str| {
        let (mut suite, patterns) = (parse(FULL).unwrap(), patterns.iter().map(|p| p.to_string()).collect::<Vec<_>>());
        suite.select(&patterns, shard.parse().ok()).map_err(|error| error.to_string())?;
        Ok::<_, String>(suite.benchmarks.into_iter().map(|benchmark| benchmark.name).collect::<Vec<_>>().join(" "))
    };
    assert_eq!(
        [names(&[], "1/2"), names(&[], "2/2"), names(&["c*"], "")].map(Result::unwrap),
        ["café c", "b", "café c"]
    );
    assert!(names(&["cafe"], "").unwrap_err().contains("did you mean `café`?"));
}

#[test]
fn any_damage_gives_a_suite_or_a_message_with_a_line() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..5000 {
        let mut bytes = FULL.as_bytes().to_vec();
        let (from, to, length) = (random.usize(..bytes.len() - 9), random.usize(..bytes.len() - 9), random.usize(..9));
        let piece = bytes[from..from + length].to_vec();
        bytes.splice(to..to + random.usize(..9), piece);
        if let Err(error) = parse(&bytes) {
            assert!(error.starts_with("rgrind.toml: line "), "{error}");
        }
    }
    assert!(parse(format!("a = {}", "[".repeat(1_000_000))).is_err());
}
