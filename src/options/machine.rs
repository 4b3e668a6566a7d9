//! Options for the machine that the program sees. Doc comments here are the help.

use super::values::{self, Date, Switch};
use clap::{Args, ValueEnum, value_parser};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

const CLEAN_ENVIRONMENT: [(&str, &str); 3] =
    [("PATH", "/usr/local/bin:/usr/bin:/bin"), ("LC_ALL", "C"), ("TZ", "UTC0")];

#[derive(Debug, Args)]
#[command(next_help_heading = "Reproducibility")]
pub struct MachineArgs {
    /// Make any program repeat, by fixing all that can be fixed
    #[arg(long, switch = false)]
    hermetic: bool,
    /// Also fix the date and secure randomness, so keys are no secret
    #[arg(long, switch = false)]
    pub deterministic: bool,
    /// Start the program with only PATH, LC_ALL and TZ, all fixed
    #[arg(long, switch = false)]
    pub clean_env: bool,
    /// Set a variable, or pass one on despite --clean-env
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<OsString>,
    /// Run N times, and say whether, where and why the profiles differ
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(2..))]
    pub verify: Option<u32>,
    /// Make this folder for each run, and remove it afterwards; `rgrind check` passes this for its TMPDIR
    #[arg(long, value_name = "FOLDER", hide = true)]
    pub scratch_folder: Option<std::path::PathBuf>,
    /// Choose another, equally repeatable, schedule and hash seeds
    #[arg(long, value_name = "N", default_value_t = 0, hide_short_help = true)]
    pub seed: u64,
    /// Start at this date, in UTC: 2030-01-31, 2030-01-31T12:00:00Z, @SECONDS or real
    #[arg(long, value_parser = values::date, hide_short_help = true)]
    pub date: Option<Date>,
    /// The clock: virtual time follows the instructions executed; real under callgrind and cachegrind
    #[arg(long, value_enum, default_value = "virtual", ignore_case = true, hide_short_help = true)]
    pub clock: Clock,
    /// The processor: x86-64-v3 if the host can, x86-64-v2, or the host's own
    #[arg(long, value_enum, ignore_case = true, hide_short_help = true)]
    pub cpu: Option<Cpu>,
    /// Let the program use io_uring, which does not repeat; on under callgrind and cachegrind
    #[arg(long, switch = false, hide_short_help = true)]
    io_uring: bool,
    /// How instructions are observed; step is thousands of times slower, and checks the other
    #[arg(long, value_enum, default_value = "translate", ignore_case = true, hide_short_help = true)]
    pub engine: Engine,
    /// Run at full speed, unobserved, until F is entered; such a run is not reproducible
    #[arg(long, value_name = "F", value_parser = values::pattern, hide_short_help = true)]
    pub fast_forward: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Clock {
    Virtual,
    Real,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Cpu {
    #[value(alias = "x86-64-v3")]
    V3,
    #[value(alias = "x86-64-v2")]
    V2,
    Host,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Engine {
    Translate,
    Step,
}

impl MachineArgs {
    pub fn config(&self, time_system_calls: bool) -> Result<sim::Config, String> {
        let best = sim::Cpu::best_fixed();
        let cpu = match self.cpu {
            Some(Cpu::V3) if best != sim::Cpu::V3 => return Err("this host lacks x86-64-v3; use --cpu=v2".into()),
            None | Some(Cpu::V3) => best,
            Some(Cpu::V2) => sim::Cpu::V2,
            Some(Cpu::Host) => sim::Cpu::Host,
        };
        let date = match self.date {
            Some(Date::Fixed(_)) if self.clock == Clock::Real => {
                return Err("--date and --deterministic need the virtual clock; leave out --clock=real, or add \
                            --date=real"
                    .into());
            }
            Some(Date::Fixed(date)) => Some(date),
            Some(Date::Real) | None => None,
        };
        Ok(sim::Config {
            engine: match self.engine {
                Engine::Translate => sim::Engine::Translate,
                Engine::Step => sim::Engine::Step,
            },
            cpu,
            clock: match self.clock {
                Clock::Virtual => sim::Clock::Virtual,
                Clock::Real => sim::Clock::Real,
            },
            date,
            seed: self.seed,
            seed_secure_randomness: self.deterministic,
            fast_forward: self.fast_forward.clone(),
            time_system_calls,
        })
    }

    pub fn options(&self) -> sim::Options {
        let mut options = sim::Options::default();
        (options.hermetic, options.io_uring) = (self.hermetic, self.io_uring);
        options.report_answers = self.verify.is_some();
        options
    }

    /// The program's environment as `NAME=VALUE`, given rgrind's own.
    pub fn environment(&self, own: &[(OsString, OsString)]) -> Result<Vec<OsString>, String> {
        let clean = CLEAN_ENVIRONMENT.map(|(name, value)| (name.into(), value.into()));
        let mut variables = if self.clean_env { clean.to_vec() } else { own.to_vec() };
        for setting in &self.env {
            let mut halves = setting.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
            let name = halves.next().filter(|name| !name.is_empty()).ok_or("--env needs NAME or NAME=VALUE")?;
            let inherited = || own.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_os_str());
            let value = halves.next().or_else(inherited);
            variables.retain(|(other, _)| other != name);
            variables.extend(value.map(|value| (name.to_owned(), value.to_owned())));
        }
        Ok(variables.into_iter().map(|(name, value)| [name, value].join(OsStr::new("="))).collect())
    }
}
