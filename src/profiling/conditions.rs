//! What a run's counts depend on: the machine, and whatever the program touched that can vary.

use crate::options::Settings;
use sim::{Clock, Cpu, Hazard};
use std::collections::BTreeSet;

/// Goes up whenever the same run would be counted differently, so that unlike profiles are not compared.
const COUNTING_RULES: u32 = 1;

pub const SEEDED_SECRETS: &str = "the program drew secure random bytes and got seeded ones (--deterministic), so keys made in this run are no secret";

pub struct Conditions {
    machine: Vec<(&'static str, String)>,
    hazards: BTreeSet<Hazard>,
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
        let machine = vec![
            ("Counting rules", COUNTING_RULES.to_string()),
            ("CPU", cpu.into()),
            ("Clock", if config.clock == Clock::Virtual { "virtual" } else { "real" }.into()),
            ("Seed", config.seed.to_string()),
            ("Date", date),
            ("Secure randomness", if config.seed_secure_randomness { "seeded" } else { "real" }.into()),
            ("Environment", if settings.clean_environment { "clean" } else { "inherited" }.into()),
        ];
        Self { machine, hazards: BTreeSet::new() }
    }

    /// Returns whether the hazard is new.
    pub fn add(&mut self, hazard: Hazard) -> bool {
        self.hazards.insert(hazard)
    }

    /// The `desc:` lines, with the hazards met so far.
    pub fn descriptions(&self) -> impl Iterator<Item = (String, String)> {
        let names: Vec<_> = self.explanations().map(|(name, _)| name).collect();
        let hazards = if names.is_empty() { "none".into() } else { names.join(", ") };
        self.machine.iter().cloned().chain([("Hazards", hazards)]).map(|(key, value)| (key.to_owned(), value))
    }

    /// A line for each hazard: what happened, and what fixes it.
    pub fn advice(&self) -> Vec<&'static str> {
        self.explanations().map(|(_, advice)| advice).collect()
    }

    fn explanations(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.hazards.iter().filter_map(|&hazard| explain(hazard))
    }
}

/// A hazard's name in profiles, and the advice about it.
fn explain(hazard: Hazard) -> Option<(&'static str, &'static str)> {
    Some(match hazard {
        Hazard::SeededSecrets => return None,
        Hazard::Date => ("date", "read the date; --deterministic or --date fixes it"),
        Hazard::RealClock => ("real clock", "read the real clock; --clock=virtual or --deterministic fixes it"),
        Hazard::SecureRandomness => ("secure randomness", "drew secure randomness; --deterministic fixes it"),
        Hazard::ProcessId => ("process id", "asked for a process id; a new PID namespace (unshare -Urpf) fixes it"),
        Hazard::Socket => ("socket", "used a socket; run its peer under the same rgrind, or use files"),
        Hazard::OutsideSignal => ("outside signal", "got a signal from outside; no option fixes that"),
        Hazard::OutsideWait => ("outside wait", "waited for something outside; use files, not pipes or a terminal"),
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
