use super::demangle;

/// Names from GCC, each with what `c++filt --no-verbose` prints.
fn examples() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("names.tsv").lines().map(|line| line.split_once('\t').unwrap())
}

#[test]
fn spells_names_as_binutils_does() {
    for (mangled, expected) in examples() {
        assert_eq!(demangle(mangled).as_deref(), Some(expected), "{mangled}");
    }
}

#[test]
fn spliced_names_never_panic() {
    let names: Vec<_> = examples().map(|(mangled, _)| mangled).chain(["_Z2é1éIéE"]).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..50_000 {
        let mut name: Vec<char> = random.choice(&names).unwrap().chars().collect();
        let graft = random.choice(&names).unwrap().chars().skip(random.usize(..40)).take(random.usize(..8));
        let start = random.usize(2..=name.len());
        name.splice(start..name.len().min(start + random.usize(..4)), graft);
        accepted += usize::from(demangle(&String::from_iter(name)).is_some());
    }
    assert!(accepted > 1000);
}

#[test]
fn absurd_names_are_given_up_quickly() {
    let doubling: String =
        (0..34).map(|level| format!("S_IS{0}_S{0}_E", char::from_digit(level, 36).unwrap())).collect();
    let doubling = format!("_Z1f1AIiE{}", doubling.to_uppercase());
    let deep = ["P", "1AI", "Z1f", "DTsr1AI", "1AIXsr1AIX", "1AIJ"].map(|part| format!("_Z1f{}", part.repeat(10_000)));
    for name in deep.into_iter().chain([doubling, format!("_ZN{}Ev", "1a".repeat(10_000))]) {
        assert_eq!(demangle(&name), None);
    }
}
