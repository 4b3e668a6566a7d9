use super::*;
use crate::check::Suite;

fn benchmark() -> Benchmark {
    let text = r#"bench = [{ name = "a", command = ["b"], function_limits = { tiny = { Ir = "1%" } } }]"#;
    Suite::parse(Path::new("rgrind.toml"), text.as_bytes()).unwrap().benchmarks.remove(0)
}

fn summary() -> Summary {
    let function = |name: &str, cost: u64| FunctionCost {
        name: name.into(),
        own: vec![cost].into(),
        inclusive: vec![cost].into(),
        ..FunctionCost::default()
    };
    Summary {
        events: vec![Event { name: "Ir".into(), long_name: None }],
        totals: vec![1_000_002].into(),
        machine: [("D1 cache".into(), "32768 B".into())].into(),
        functions: vec![function("\"é\\\x7f\n'", 1_000_000), function("small", 1), function("tiny", 1)],
        ..Summary::default()
    }
}

fn baseline() -> Baseline {
    Baseline { summary: summary(), provenance: Provenance([("compiler".into(), "GCC \"12\"".into())].into()) }
}

#[test]
fn a_baseline_keeps_large_and_limited_functions_under_any_name() {
    let text = to_text(&benchmark(), &baseline());
    for text in [text.clone(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let Baseline { summary: loaded, provenance } =
            parse(Path::new("a.toml"), text.as_bytes(), &benchmark()).unwrap();
        assert_eq!(provenance, baseline().provenance);
        let names: Vec<_> = loaded.functions.iter().map(|function| function.name.as_str()).collect();
        assert_eq!(names, ["\"é\\\x7f\n'", "tiny"]);
        assert_eq!((loaded.totals, loaded.machine), (summary().totals, summary().machine));
    }
}

#[test]
fn a_newer_baseline_asks_for_a_newer_rgrind() {
    let error = parse(Path::new("a.toml"), b"version = 2\nother = 1\n", &benchmark()).unwrap_err();
    assert!(error.to_string().contains("upgrade rgrind"), "{error}");
}

#[test]
fn a_damaged_baseline_is_refused_or_has_every_count() {
    let (clean, mut random) = (to_text(&benchmark(), &baseline()).into_bytes(), fastrand::Rng::with_seed(1));
    for _ in 0..5000 {
        let mut bytes = clean.clone();
        let (from, to) = (random.usize(..bytes.len()), random.usize(..bytes.len()));
        match random.u8(..3) {
            0 => bytes[to] = bytes[from],
            1 => bytes[to] = random.u8(..),
            _ => drop(bytes.drain(from.min(to)..to)),
        }
        match parse(Path::new("a.toml"), &bytes, &benchmark()) {
            Ok(Baseline { summary, .. }) => assert_eq!(summary.totals.len(), summary.events.len()),
            Err(error) => assert!(error.to_string().contains("a.toml"), "{error}"),
        }
    }
}

#[test]
fn a_name_stays_inside_its_folder() {
    assert_eq!(file_for(Path::new("b"), "../é x", ".toml"), Path::new("b/%2E.%2Fé x.toml"));
}

#[test]
fn long_names_get_distinct_files_that_fit() {
    let [first, second] = ["a", "b"].map(|end| file_for(Path::new(""), &("é/".repeat(200) + end), ".callgrind"));
    assert!(first != second && first.as_os_str().len() <= 255, "{first:?}");
}
