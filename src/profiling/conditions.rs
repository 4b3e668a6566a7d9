//! What a run's counts depend on: the machine, and whatever the program touched that can vary.

use crate::options::Settings;
use sim::{Clock, Cpu, Hazard, HostHazard};
use std::collections::{BTreeMap, BTreeSet};

/// Goes up whenever the same run would be counted differently, so that unlike profiles are not compared.
const COUNTING_RULES: u32 = 1;

pub const SEEDED_SECRETS: &str = "the program drew secure random bytes and got seeded ones (--deterministic), so keys made in this run are no secret";

pub struct Conditions {
    machine: Vec<(&'static str, String)>,
    /// Each with the first instruction that raised it, if it is about one.
    hazards: BTreeMap<Hazard, Option<String>>,
    host_hazards: BTreeSet<HostHazard>,
    /// The system calls that rgrind has refused.
    refused: BTreeSet<&'static str>,
}

impl Conditions {
    pub fn new(settings: &Settings) -> Self {
        let config = &settings.machine;
        let cpu = match config.cpu {
            Cpu::V3 => "x86-64-v3",
            Cpu::V2 => "x86-64-v2",
            Cpu::Host => "host",
        };
        let date = config.date.map_or("real".into(), |date| humantime::format_rfc3339_seconds(date).to_string());
        let mut machine = vec![
            ("Counting rules", COUNTING_RULES.to_string()),
            ("CPU", cpu.into()),
            ("Clock", if config.clock == Clock::Virtual { "virtual" } else { "real" }.into()),
            ("Seed", config.seed.to_string()),
            ("Date", date),
            ("Secure randomness", if config.seed_secure_randomness { "seeded" } else { "real" }.into()),
            ("Environment", if settings.clean_environment { "clean" } else { "inherited" }.into()),
        ];
        machine.extend(settings.machine_options.hermetic.then(|| ("Hermetic", "yes".into())));
        Self { machine, hazards: BTreeMap::new(), host_hazards: BTreeSet::new(), refused: BTreeSet::new() }
    }

    /// Returns whether the hazard is new.
    pub fn add(&mut self, hazard: Hazard) -> bool {
        !self.has(hazard) && self.hazards.insert(hazard, None).is_none()
    }

    pub fn has(&self, hazard: Hazard) -> bool {
        self.hazards.contains_key(&hazard)
    }

    pub fn add_instruction(&mut self, hazard: Hazard, description: &str) {
        self.hazards.insert(hazard, Some(description.replace('\n', "\\n")));
    }

    pub fn add_host(&mut self, hazard: HostHazard) {
        self.host_hazards.insert(hazard);
    }

    pub fn add_refusal(&mut self, call: &'static str) {
        self.refused.insert(call);
    }

    /// For a program that has failed: the refusals that may be why, and what allows each.
    pub fn refusals(&self) -> Option<String> {
        let explain = |&call: &&str| match call {
            "io_uring_setup" => format!("{call}; --io-uring=yes allows it"),
            _ => format!("{call}; no option allows it"),
        };
        let lines: Vec<_> = self.refused.iter().map(explain).collect();
        (!lines.is_empty())
            .then(|| format!("the program failed, perhaps because rgrind refused\n  {}", lines.join("\n  ")))
    }

    /// The `desc:` lines, with the hazards met so far.
    pub fn descriptions(&self) -> impl Iterator<Item = (String, String)> {
        let names: Vec<_> = self.explanations().map(|(name, _)| name).collect();
        let hazards = if names.is_empty() { "none".into() } else { names.join(", ") };
        self.machine.iter().cloned().chain([("Hazards", hazards)]).map(|(key, value)| (key.to_owned(), value))
    }

    /// A line for each hazard: what happened, and what fixes it.
    pub fn advice(&self) -> Vec<String> {
        self.explanations().map(|(_, advice)| advice).collect()
    }

    fn explanations(&self) -> impl Iterator<Item = (&'static str, String)> {
        let own = self.hazards.iter().filter_map(|(&hazard, instruction)| {
            let instruction = instruction.as_ref().map(|it| format!("\n    The first was {it}")).unwrap_or_default();
            explain(hazard).map(|(name, advice)| (name, format!("{advice}{instruction}")))
        });
        own.chain(
            self.host_hazards.iter().map(|&hazard| explain_host(hazard)).map(|(name, advice)| (name, advice.into())),
        )
    }
}

/// A hazard's name in profiles, and the advice about it.
fn explain(hazard: Hazard) -> Option<(&'static str, &'static str)> {
    Some(match hazard {
        Hazard::SeededSecrets => return None,
        Hazard::Date => ("date", "read the date; --deterministic or --date fixes it"),
        Hazard::RealClock => ("real clock", "read the real clock; --clock=virtual or --deterministic fixes it"),
        Hazard::SecureRandomness => ("secure randomness", "drew secure randomness; --deterministic fixes it"),
        Hazard::ProcessId => ("process id", "learnt the id of a process or thread; --hermetic fixes it"),
        Hazard::Socket => ("socket", "used a socket; run its peer under the same rgrind, or use files"),
        Hazard::OutsideSignal => ("outside signal", "got a signal from outside; no option fixes that"),
        Hazard::OutsideWait => (
            "outside wait",
            "waited for something outside; use files, not pipes or a terminal, and follow its children",
        ),
        Hazard::BeyondCpu => {
            ("instruction beyond CPU", "ran an instruction beyond the fixed CPU; build it for x86-64-v3 at most")
        }
        Hazard::VendorResult => (
            "vendor-specific result",
            "ran an instruction whose result depends on the CPU's vendor; compare runs on one vendor's",
        ),
        Hazard::FastForward => {
            ("fast-forward", "ran unobserved at first; --collect-in in place of --fast-forward fixes it")
        }
    })
}

fn explain_host(hazard: HostHazard) -> (&'static str, &'static str) {
    match hazard {
        HostHazard::FolderOrder => ("folder order", "listed a folder, whose order is the host's; --hermetic fixes it"),
        HostHazard::FileNumbers => ("file numbers", "looked at a file's inode number; --hermetic fixes it"),
        HostHazard::HostState => ("host state", "read the host's name, free space or counters; --hermetic fixes it"),
        HostHazard::IoUring => ("io_uring", "used io_uring, which runs in real time; --io-uring=no refuses it"),
        _ => ("kernel state", "read something of the kernel's that no option fixes; --verify=2 shows if it matters"),
    }
}
