//! The demangler against binutils, on every symbol of the system's C++ library.

use rgrind_loader::demangle;
use std::collections::BTreeSet;
use std::fs::File;
use std::process::Command;

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The mangled names in a library. The static one also has those of local functions and of their clones.
fn mangled_names(library: &str, options: &[&str]) -> Vec<String> {
    let path = output(Command::new("c++").arg(format!("-print-file-name={library}")));
    let symbols = output(Command::new("nm").args(options).arg(path.trim_end()));
    symbols.split_whitespace().filter(|word| word.starts_with("_Z")).map(String::from).collect()
}

#[test]
#[ignore = "needs c++filt and the static libstdc++"]
fn every_name_in_libstdcxx_is_spelled_as_cxxfilt_spells_it() {
    let names = [mangled_names("libstdc++.so", &["--dynamic"]), mangled_names("libstdc++.a", &[])];
    let names: BTreeSet<_> = names.into_iter().flatten().collect();
    assert!(names.len() > 5000, "only {} names", names.len());

    let list = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&list, names.iter().map(|name| format!("{name}\n")).collect::<String>()).unwrap();
    let expected = output(Command::new("c++filt").arg("--no-verbose").stdin(File::open(&list).unwrap()));
    assert_eq!(expected.lines().count(), names.len());

    let differences = names.iter().zip(expected.lines()).filter_map(|(mangled, expected)| {
        let ours = demangle(mangled.as_bytes());
        (ours != expected).then(|| format!("{mangled}\n  ours:    {ours}\n  c++filt: {expected}\n"))
    });
    let differences: Vec<_> = differences.collect();
    assert!(differences.is_empty(), "{} of {} differ:\n{}", differences.len(), names.len(), differences.concat());
}
