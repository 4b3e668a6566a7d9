//! Scripted runs. Function `n` occupies the addresses from `0x100 * n`, and every instruction between transfers is
//! given by hand.

use super::*;
use crate::profile::{Name, Names, Position, Profile};
use crate::{Builder, Code, Home, Inlined, Rules, Symbols, Trigger};

const MAIN_STACK: u64 = 0x7000_0000;
const LOW_STACK: u64 = 0x10_0000;
const HIGH_STACK: u64 = 0x7f00_0000;
const NAMES: [&str; 8] = ["start", "main", "a", "b", "swap", "body", "stub", "resolver"];

fn at(function: &str, offset: u64) -> Place {
    Place::new(1, 0x100 * NAMES.iter().position(|&name| name == function).unwrap() as u64 + offset)
}

struct Functions(Vec<Rules>);

impl Code for Functions {
    fn function(&mut self, target: Place) -> FunctionId {
        FunctionId(target.address() as u32 / 0x100)
    }

    fn rules(&self, function: FunctionId) -> &Rules {
        &self.0[function.index()]
    }

    fn home(&mut self, place: Place) -> Home {
        Home(self.function(place).0)
    }

    fn is_entry(&mut self, place: Place) -> bool {
        place.address().is_multiple_of(0x100)
    }

    fn is_tail_call(&mut self, from: Place, to: Place) -> bool {
        self.is_entry(to) && self.home(from) != self.home(to)
    }
}

impl Symbols for Functions {
    fn name(&mut self, function: FunctionId) -> &str {
        NAMES[function.index()]
    }

    fn callers_shown(&self, _: FunctionId) -> u16 {
        u16::MAX
    }

    fn origin(&mut self, _: FunctionId, names: &mut Names) -> (Name, Name) {
        (names.intern(""), names.intern(""))
    }

    fn container(&mut self, place: Place) -> FunctionId {
        self.function(place)
    }

    fn position(&mut self, _: Place, names: &mut Names) -> Position {
        Position { address: 0, file: names.intern(""), line: 0 }
    }

    fn inlined(&mut self, _: Place, _: &mut Names) -> Vec<Inlined> {
        Vec::new()
    }
}

struct Script {
    graph: Graph,
    code: Functions,
}

impl Script {
    /// `start` has called `main`.
    fn new(settings: Settings, triggers: &[(&str, Action)]) -> Self {
        let rules = |name: &str| Rules {
            skipped: name == "stub",
            resolver: name == "resolver",
            triggers: triggers.iter().filter(|it| it.0 == name).map(|it| Trigger { action: it.1, group: 0 }).collect(),
            ..Rules::default()
        };
        let mut script = Self { graph: Graph::new(settings), code: Functions(NAMES.map(rules).into()) };
        script.graph.start(&mut script.code, at("start", 0));
        script.call("start", "main", MAIN_STACK);
        script
    }

    fn plain() -> Self {
        Self::new(Settings::default(), &[])
    }

    /// Runs one instruction, which is the transfer.
    fn hop(&mut self, leap: Leap, from: &str, target: Place, sp: u64) {
        self.graph.totals_mut()[0] += u64::from(self.graph.is_collecting());
        self.graph.transfer(&mut self.code, Hop { leap, site: at(from, 0x10), target, sp });
    }

    fn call(&mut self, from: &str, to: &str, sp: u64) {
        self.hop(Leap::Call, from, at(to, 0), sp);
    }

    fn ret(&mut self, from: &str, to: &str, sp: u64) {
        self.hop(Leap::Return, from, at(to, 0x15), sp);
    }

    fn stack(&mut self) -> String {
        let thread = self.graph.running_thread().unwrap();
        let names: Vec<_> =
            self.graph.backtrace(thread).map(|it| self.graph.name_of(&mut self.code, it.payer)).collect();
        names.join(" ")
    }

    /// Each call since the last time, as `caller>callee count cost`.
    fn calls(&mut self) -> Vec<String> {
        let mut calls = Vec::new();
        for harvest in self.graph.harvest(None, 0).into_values() {
            let profile = Builder::new(&self.graph, &mut self.code, Profile::default()).finish(harvest);
            let name = |function: &crate::profile::Function| profile.names.text(function.name);
            for (caller, call) in profile.functions.iter().flat_map(|it| it.calls.iter().map(move |call| (it, call))) {
                let callee = &profile.functions[call.callee.0 as usize];
                calls.push(format!("{}>{} {} {}", name(caller), name(callee), call.count, call.costs[0]));
            }
        }
        calls.sort();
        calls
    }
}

#[test]
fn callers_follow_the_depth_and_ignore_direct_recursion() {
    let mut script = Script::new(Settings { callers: 2, ..Settings::default() }, &[]);
    for (depth, (from, to)) in (1..).zip([("main", "a"), ("a", "a"), ("a", "b"), ("b", "a")]) {
        script.call(from, to, MAIN_STACK - 16 * depth);
    }
    assert_eq!(script.stack(), "a'2'b'a b'a'main a'2'main'start a'main'start main'start start");
}

#[test]
fn the_resolver_and_its_target_are_siblings() {
    let mut script = Script::plain();
    script.call("main", "stub", MAIN_STACK - 16);
    script.hop(Leap::Indirect, "stub", at("resolver", 0), MAIN_STACK - 40);
    script.hop(Leap::Indirect, "resolver", at("a", 0), MAIN_STACK - 24);
    script.ret("a", "main", MAIN_STACK - 16);
    assert_eq!(script.calls(), ["main>a 1 1", "main>resolver 1 1", "start>main 1 4"]);
}

#[test]
fn a_root_that_returns_gets_a_caller() {
    let mut script = Script::plain();
    script.graph.close_all(&script.code);
    script.graph.start(&mut script.code, at("a", 4));
    script.ret("a", "main", MAIN_STACK - 16);
    assert_eq!(script.stack(), "main");
    assert_eq!(script.calls(), ["main>a 1 1"]);
}

#[test]
fn endless_tail_calls_need_few_frames_and_lose_no_cost() {
    let mut script = Script::plain();
    script.call("main", "a", MAIN_STACK - 16);
    for _ in 0..50_000 {
        script.hop(Leap::Direct, "a", at("b", 0), MAIN_STACK - 24);
        script.hop(Leap::Direct, "b", at("a", 0), MAIN_STACK - 24);
    }
    assert!(script.graph.thread.shadow.frames.capacity() < 500);
    script.ret("a", "main", MAIN_STACK - 16);
    assert_eq!(script.stack(), "main start");
    let sum_of_even_costs: u64 = (1..50_000).map(|later| 2 * later).sum();
    assert!(script.calls().contains(&format!("a'2>b'2 49999 {sum_of_even_costs}")));
}

#[test]
fn coroutines_are_roots_that_resume_where_they_left_off() {
    let within_main_frame = MAIN_STACK - 0x2000;
    for stack in [LOW_STACK, HIGH_STACK, within_main_frame] {
        let (mut script, main_sp) = (Script::plain(), MAIN_STACK - 0x2_0000);
        // The switching function takes a branch between loading the stack pointer and leaving.
        let switch = |script: &mut Script, target, sp| {
            script.hop(Leap::Local, "swap", at("swap", 0x20), sp);
            script.hop(Leap::Return, "swap", target, sp);
        };
        script.call("main", "swap", main_sp);
        switch(&mut script, at("body", 0), stack);
        script.call("body", "a", stack - 16);
        for _ in 0..3 {
            script.call("a", "swap", stack - 32);
            switch(&mut script, at("main", 0x15), main_sp);
            assert_eq!(script.stack(), "main start");
            script.call("main", "swap", main_sp);
            switch(&mut script, at("a", 0x15), stack - 32);
            assert_eq!(script.stack(), "a body");
        }
        assert_eq!(script.calls(), ["a>swap 3 6", "body>a 1 9", "main>swap 4 8", "start>main 1 12"]);
    }
}

#[test]
fn forgotten_coroutines_are_dropped() {
    let mut script = Script::plain();
    for number in 1..=100_000 {
        let stack = HIGH_STACK + number * 0x4000;
        script.hop(Leap::Indirect, "swap", at("body", 0), stack);
        script.call("body", "swap", stack - 16);
    }
    assert!(script.graph.suspended.iter_mut().count() < 60_000);
    assert!(script.calls().contains(&"body>swap 100000 99999".to_owned()));
}

#[test]
fn a_call_on_another_stack_is_nested_and_a_copied_stack_is_followed() {
    let mut script = Script::plain();
    script.call("main", "a", MAIN_STACK - 16);
    script.call("a", "swap", MAIN_STACK - 32);
    script.call("swap", "b", HIGH_STACK);
    assert_eq!(script.stack(), "b swap a main start");
    script.hop(Leap::Indirect, "b", at("a", 0x15), LOW_STACK - 32);
    script.ret("a", "main", LOW_STACK - 16);
    assert_eq!(script.stack(), "main start");
}

#[test]
fn a_handler_is_a_root_that_can_be_left_by_a_long_jump() {
    for handler_sp in [MAIN_STACK - 0x800, LOW_STACK, HIGH_STACK] {
        let mut script = Script::plain();
        script.call("main", "a", MAIN_STACK - 64);
        script.graph.enter_handler(&mut script.code, at("body", 0), handler_sp);
        script.call("body", "b", handler_sp - 16);
        script.hop(Leap::Indirect, "b", at("main", 0x40), MAIN_STACK - 48);
        assert_eq!(script.stack(), "main start");
        assert_eq!(script.calls(), ["body>b 1 1", "start>main 1 1"]);
    }
}

#[test]
fn triggers_fire_for_the_outermost_activation_even_when_it_is_unwound() {
    let mut script = Script::new(Settings::default(), &[("a", Action::DumpBefore), ("a", Action::DumpAfter)]);
    script.call("main", "a", MAIN_STACK - 16);
    script.call("a", "a", MAIN_STACK - 32);
    script.hop(Leap::Indirect, "a", at("main", 0x40), MAIN_STACK - 16);
    let actions: Vec<_> = script.graph.take_fired().iter().map(|fired| fired.action).collect();
    assert_eq!(actions, [Action::DumpBefore, Action::DumpAfter]);
}

#[test]
fn collect_in_nests_and_carries_into_threads_and_children() {
    let settings = Settings { confined: true, ..Settings::default() };
    let mut script = Script::new(settings, &[("a", Action::CollectIn), ("b", Action::CollectIn)]);
    script.graph.create_thread(2);
    script.call("main", "a", MAIN_STACK - 16);
    script.call("a", "b", MAIN_STACK - 32);
    script.ret("b", "a", MAIN_STACK - 32);
    script.graph.create_thread(3);
    let mut child = Script { graph: script.graph.fork(&mut script.code), code: Functions(script.code.0.clone()) };
    script.ret("a", "main", MAIN_STACK - 16);
    assert_eq!([1, 2, 3].map(|thread| script.graph.is_thread_collecting(thread)), [false, false, true]);
    child.ret("a", "main", MAIN_STACK - 16);
    assert!(!child.graph.is_collecting());
    assert_eq!(child.calls(), ["main>a 0 1", "start>main 0 1"]);
}

#[test]
fn any_transfers_keep_the_graph_consistent() {
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let settings = Settings { separate_threads: rng.bool(), stacks: true, ..Settings::default() };
        let mut script = Script::new(settings, &[("a", Action::Watch), ("b", Action::CollectIn)]);
        for _ in 0..500 {
            let stack = rng.choice([0, LOW_STACK, MAIN_STACK - 0x1800, MAIN_STACK, HIGH_STACK, u64::MAX]).unwrap();
            let (sp, target) =
                (stack.wrapping_sub(8 * rng.u64(..6)), at(rng.choice(NAMES).unwrap(), 0x15 * rng.u64(..2)));
            let leaps = [Leap::Local, Leap::Direct, Leap::Indirect, Leap::Call, Leap::Call, Leap::Return];
            script.graph.start(&mut script.code, target);
            match rng.u32(..40) {
                0 => script.graph.switch_thread(rng.u32(1..3)),
                1 => script.graph.enter_handler(&mut script.code, target, sp),
                2 => script.graph.leave_handler(&script.code),
                3 => script.graph = script.graph.fork(&mut script.code),
                4 => drop(script.calls()),
                _ => script.hop(rng.choice(leaps).unwrap(), rng.choice(NAMES).unwrap(), target, sp),
            }
        }
        script.graph.close_all(&script.code);
        assert!(script.graph.thread.activations.iter().all(|&open| open == 0), "seed {seed}");
        let is_small = |call: &String| call.rsplit(' ').next().unwrap().len() < 7;
        assert!(script.calls().iter().all(is_small) && script.calls().is_empty(), "seed {seed}");
    }
}
