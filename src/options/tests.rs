use super::*;
use sim::Clock;

fn invocation(line: &str, environment: &[(&str, &str)]) -> Invocation {
    Invocation {
        arguments: line.split_whitespace().map(Into::into).collect(),
        environment: environment.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        ..Invocation::default()
    }
}

fn settings(options: &str) -> Settings {
    parse(&invocation(&format!("{options} prog"), &[])).unwrap()
}

fn refusal(invocation: &Invocation) -> String {
    match parse(invocation) {
        Err(NoRun::Invalid(message)) => message,
        other => panic!("not refused: {other:?}"),
    }
}

#[test]
fn tools_are_presets_wherever_they_stand() {
    let own = settings("");
    assert!(own.collect.dump_instr && own.children.trace_children && own.collect.caches.is_none());
    assert_eq!(own.machine.clock, Clock::Virtual);
    let valgrinds = settings("--tool=callgrind");
    assert!(!valgrinds.collect.dump_instr && !valgrinds.children.trace_children);
    assert_eq!(valgrinds.machine.clock, Clock::Real);
    assert!(settings("--trace-children=yes --tool=callgrind").children.trace_children);
    assert!(settings("--tool CacheSim").collect.caches.is_some());
}

#[test]
fn the_program_keeps_its_own_options() {
    let parsed = parse(&invocation("-q -o out --env A=1 prog --tool=x -q -- --help", &[])).unwrap();
    assert_eq!(parsed.command, ["prog", "--tool=x", "-q", "--", "--help"]);
    assert_eq!(parsed.output.out_file, Some("out".into()));
    assert_eq!(parse(&invocation("-- --odd", &[])).unwrap().command, ["--odd"]);
}

#[test]
fn implied_options_can_be_overridden_later_but_not_earlier() {
    assert!(!settings("--collect-atstart=yes --toggle-collect=f").collect.collect_atstart);
    assert!(settings("--toggle-collect=f --collect-atstart=yes").collect.collect_atstart);
    assert!(settings("--cache-sim=no --simulate-wb=no").collect.caches.is_some());
    assert!(settings("--D1=32K,8,64 --simulate-cache=no").collect.caches.is_none());
    assert!(settings("--tool=cachegrind --D1=32K,8,64").collect.caches.is_none());
    assert!(settings("--DTLB=32,4,4K").collect.tlbs.is_some());
    assert_eq!(settings("--tool=callgrind --deterministic").machine.clock, Clock::Virtual);
    assert_eq!(settings("--deterministic --date=real").machine.date, None);
    assert_eq!(settings("--log-file=x --log-fd=1").output.log_file, None);
    assert_eq!(settings("--log-fd=1 --log-file=x").output.log_fd, None);
}

#[test]
fn a_level_overrides_an_earlier_preset_only() {
    let ll = |options| settings(options).collect.caches.unwrap().geometry.ll.size();
    assert_eq!(ll("--caches=zen3 --L2=1M,8,64"), 1 << 20);
    assert_eq!(ll("--LL=1M,8,64 --caches=zen3"), 32 << 20);
}

#[test]
fn depths_can_be_set_for_single_functions() {
    let options = settings("--separate-callers3=a::b --separate-recs10=f* --separate-callers=1").collect;
    assert_eq!(options.separate_callers_of, [("a::b".to_owned(), 3)]);
    assert_eq!(options.separate_recs_of, [("f*".to_owned(), 10)]);
    assert_eq!(options.separate_callers, 1);
}

#[test]
fn prefixed_options_apply_to_their_tool() {
    let line = "--callgrind:branch-sim=yes --memcheck:leak-check=full --vgdb=no --vex-guest-chase=no";
    assert!(settings(&format!("--tool=callgrind {line}")).collect.branch_sim);
    assert!(!settings(&format!("--tool=cachegrind {line}")).collect.branch_sim);
}

#[test]
fn variables_come_before_the_command_line() {
    let environment =
        [("VALGRIND_OPTS", "--seed=1 --branch-sim=yes"), ("RGRIND_OPTS", " --seed=2 --fn-skip='f(a, b)'\r\n")];
    let parsed = |line| parse(&invocation(line, &environment)).unwrap();
    assert!(!parsed("prog").collect.branch_sim && parsed("--tool=callgrind prog").collect.branch_sim);
    assert_eq!(parsed("--tool=callgrind prog").machine.seed, 2);
    assert_eq!(parsed("--seed=3 prog").machine.seed, 3);
    assert_eq!(parsed("prog").collect.fn_skip, ["f(a, b)"]);
    assert!(refusal(&invocation("prog", &[("RGRIND_OPTS", "oops")])).contains("RGRIND_OPTS holds 'oops'"));
}

#[test]
fn a_link_named_valgrind_needs_a_tool() {
    let linked = |environment| Invocation { as_valgrind: true, ..invocation("prog", environment) };
    assert!(refusal(&linked(&[])).contains("memcheck"));
    assert_eq!(parse(&linked(&[("VALGRIND_OPTS", "--tool=cachegrind")])).unwrap().tool, Tool::Cachegrind);
}

#[test]
fn a_clean_environment_holds_only_what_is_named() {
    let line = "--clean-env --env KEEP --env UNSET --env=TZ=a=b prog";
    let parsed = parse(&invocation(line, &[("KEEP", "1"), ("DROP", "2")])).unwrap();
    assert_eq!(parsed.environment, ["PATH=/usr/local/bin:/usr/bin:/bin", "LC_ALL=C", "KEEP=1", "TZ=a=b"]);
}

#[test]
fn mistakes_are_named_with_a_remedy() {
    for (line, expected) in [
        ("", "no program"),
        ("--tool=memcheck --leak-check=full p", "Valgrind itself for memcheck"),
        ("--tool=cachsim p", "choose callgraph"),
        ("--branch-sym=yes p", "--branch-sim"),
        ("--branch-sim=maybe p", "expected yes or no"),
        ("--D1=49152,8,64 p", "power of two"),
        ("--dump-before= p", "name of a function"),
        ("--separate-recs0=f p", "at least 1"),
        ("--tool=cachegrind --toggle-collect=f p", "use --tool=callgrind"),
        ("--cachegrind-out-file=x p", "needs --tool=cachegrind"),
        ("--deterministic --clock=real p", "virtual clock"),
        ("--caches=pentium p", "zen4"),
    ] {
        let message = refusal(&invocation(line, &[]));
        assert!(message.contains(expected) && !message.contains('\n'), "{line}: {message}");
    }
}

#[test]
fn mangled_options_never_panic() {
    let syntax = RunArgs::command();
    let names: Vec<_> = syntax.get_arguments().filter_map(clap::Arg::get_long).collect();
    let names: Vec<_> = names.into_iter().filter(|name| !name.starts_with("help")).collect();
    let pieces = ["", "=", "=", ":", ",", "-", "0", "64", "99999999999999999999", "K", "é", "yes", "@", "%", " "];
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..1000 {
        let tail: String = (0..random.usize(..5)).filter_map(|_| random.choice(pieces)).collect();
        let line = format!("--{}{tail} prog", random.choice(&names).unwrap());
        accepted += usize::from(parse(&invocation(&line, &[])).is_ok());
    }
    assert!((1..1000).contains(&accepted));
}

#[test]
fn the_short_help_fits_two_screens() {
    assert!(manual::help(false).lines().count() <= 64);
    assert!(manual::help(true).contains("--simulate-hwpref"));
}
