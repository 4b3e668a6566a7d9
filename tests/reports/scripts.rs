//! `--runtime`, on real interpreters.

use crate::{Desk, row};

/// Profiles a script whose function `heavy` is the costliest, and gates that function across an edit.
fn profile_and_gate(runtime: &str, interpreter: &str, script: &str, slower: &str) -> (Desk, serde_json::Value) {
    let desk = Desk::with_guests("names");
    let program = desk.ok(&format!("readlink -f $(command -v {interpreter})")).trim().to_owned();
    desk.sh(&format!("rgrind -o plain {program} {script}")).expect(0, &[&format!("--runtime={runtime} shows")]);
    let options = format!("-q --runtime={runtime} --hermetic");
    desk.ok(&format!("rgrind {options} -o all {program} {script}"));
    let all = desk.json("rgrind report all");
    let functions = all["functions"].as_array().unwrap();
    assert_eq!(functions.iter().filter(|it| it["name"].as_str().unwrap().contains("heavy")).count(), 1);
    assert!(row(&all["functions"], "heavy")["file"].as_str().unwrap().ends_with(script));

    desk.ok(&format!("rgrind {options} --collect-in=heavy -o part {program} {script}"));
    let part = desk.json("rgrind report part");
    assert_eq!(row(&part["functions"], "heavy")["self"]["Ir"], part["totals"]["Ir"]);
    let settings = format!(
        "[[bench]]\nname = 'script'\ncommand = ['{program}', '{script}']\nfunction = 'heavy'\noptions = ['--runtime={runtime}']\n"
    );
    desk.write("rgrind.toml", settings).sh("rgrind check --update; rgrind check").expect(0, &["1 passed"]);
    desk.sh(&format!("sed -i '{slower}' {script}; rgrind check"))
        .expect(1, &["1 regressed", &format!("heavy {script}")]);
    assert_eq!(desk.ok("find . -name '*.log'"), "");
    (desk, all)
}

#[test]
#[ignore = "needs python3.12"]
fn python() {
    let (desk, all) = profile_and_gate("python", "python3.12", "script.py", "s/3 \\* rounds/4 * rounds/");
    let [light, heavy] = ["light", "heavy"].map(|name| row(&all["functions"], name)["self"]["Ir"].as_u64().unwrap());
    assert!(all["functions"][0]["name"] == "heavy" && (28..33).contains(&(10 * heavy / light)), "{light} {heavy}");
    desk.sh("rgrind -q --runtime=python python3.12 -I script.py").expect(0, &["has seen no function of a script"]);
}

#[test]
#[ignore = "needs node"]
fn node() {
    let (desk, _) = profile_and_gate("node", "node", "script.js", "s/heavy(500)/heavy(600)/");
    let part = desk.json("rgrind report part --callers=heavy");
    let calls: u64 = part["callers"].as_array().unwrap().iter().map(|it| it["calls"].as_u64().unwrap()).sum();
    assert!((30_000..30_010).contains(&calls), "no call may be lost to inlining: {part:#}");
}

#[test]
fn an_older_python_is_refused() {
    let desk = Desk::new();
    desk.sh("cp /bin/true python3.11; rgrind --runtime=python ./python3.11").expect(1, &["needs Python 3.12 or later"]);
}
