//! The files in the folder of a process under `/proc`, as the program is shown them.

use super::files::zeroed;
use super::{CLOCK_TICK, Machine, PROCESSORS, UPTIME};
use crate::ids::View;
use schedule::Nanos;

/// The size of every process in a hermetic run, in pages: how much is mapped, and how much of that is resident.
const MAPPED: u64 = 16_384;
const RESIDENT: u64 = 4096;

/// Whether the real file holds the id of a process or thread.
pub(crate) fn shows_id(name: &str) -> bool {
    ["stat", "status", "sched", "children", "timers"].contains(&name)
}

/// Whether the real file changes from run to run, or with how the host is set up.
pub(crate) fn varies(name: &str) -> bool {
    const OTHERS: [&str; 9] =
        ["maps", "smaps", "numa_maps", "pagemap", "mountinfo", "mountstats", "syscall", "wchan", "stack"];
    shows_id(name) || is_counters(name) || OTHERS.contains(&name) || name.starts_with("net/")
}

fn is_counters(name: &str) -> bool {
    const NAMES: [&str; 9] =
        ["statm", "io", "schedstat", "smaps_rollup", "oom_score", "autogroup", "sessionid", "ksm_stat", "net/dev"];
    NAMES.contains(&name) || name.starts_with("fdinfo/")
}

/// The real `status` without the tracer, and with the fixed machine's processors.
pub(crate) fn untraced_status(machine: &Machine, real: &str) -> String {
    let line = |line: &str| match line.split_once(':') {
        Some(("TracerPid", _)) => "TracerPid:\t0\n".to_owned(),
        Some(("Cpus_allowed", _)) if machine.is_fixed() => format!("Cpus_allowed:\t{:x}\n", (1 << PROCESSORS) - 1),
        Some(("Cpus_allowed_list", _)) if machine.is_fixed() => format!("Cpus_allowed_list:\t0-{}\n", PROCESSORS - 1),
        _ => format!("{line}\n"),
    };
    real.lines().map(line).collect()
}

/// A process or thread of a hermetic run.
pub(crate) struct Subject<'a> {
    pub(crate) machine: &'a Machine,
    pub(crate) view: View<'a>,
    /// Whether it is the one that asks.
    pub(crate) is_running: bool,
    pub(crate) cpu_time: Nanos,
}

impl Subject<'_> {
    /// The text that every run sees, for a file that has one.
    pub(crate) fn fixed(&self, name: &str, read: impl FnOnce() -> Option<Vec<u8>>) -> Option<String> {
        let real = || read().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Some(match name {
            "stat" => self.stat(&real()?)?,
            "status" => self.status(&untraced_status(self.machine, &real()?)),
            "statm" => format!("{MAPPED} {RESIDENT} 0 1 0 {RESIDENT} 0\n"),
            "schedstat" => format!("{} 0 1\n", self.cpu_time.0),
            "children" => real()?.split_whitespace().map(|id| format!("{} ", self.id(id, View::process))).collect(),
            "sched" => zeroed(&real()?.split_once('\n')?.1.replace('.', " ")),
            "wchan" => "0".into(),
            "syscall" => "running\n".into(),
            "numa_maps" | "timers" | "stack" => String::new(),
            _ if name.starts_with("fdinfo/") => {
                let kept = |line: &&str| line.starts_with("pos:") || line.starts_with("flags:");
                real()?.lines().filter(kept).map(|line| format!("{line}\n")).collect::<String>() + "mnt_id:\t1\n"
            }
            _ if is_counters(name) => zeroed(&real()?),
            _ => return None,
        })
    }

    fn id<'v>(&'v self, real: &str, role: impl Fn(View<'v>, i32) -> i32) -> i32 {
        real.trim().parse().map_or(0, |real| if real > 0 { role(self.view, real) } else { real })
    }

    /// To the kernel, a thread that waits for its turn is in a ptrace stop.
    fn state(&self, real: &str) -> &'static str {
        match real.trim_start().chars().next() {
            Some('Z' | 'X') => "Z (zombie)",
            _ if self.is_running => "R (running)",
            _ => "S (sleeping)",
        }
    }

    /// The fields are numbered as in `proc_pid_stat(5)`.
    fn stat(&self, real: &str) -> Option<String> {
        let ((id, _), (head, tail)) = (real.split_once(' ')?, real.rsplit_once(") ")?);
        let field = |(number, real): (usize, &str)| match number {
            3 => self.state(real)[..1].to_owned(),
            4 => self.id(real, View::parent).to_string(),
            5 | 8 => self.id(real, View::group).to_string(),
            6 => self.id(real, View::session).to_string(),
            14 => self.cpu_time.whole(CLOCK_TICK).to_string(),
            18 => "20".into(),
            22 => UPTIME.whole(CLOCK_TICK).to_string(),
            23 => (MAPPED * crate::os::PAGE).to_string(),
            24 => RESIDENT.to_string(),
            // The terminal, the threads, the limit on memory, the exit signal, and addresses that are fixed already.
            7 | 20 | 25..=28 | 38 | 45..=51 => real.to_owned(),
            _ => "0".into(),
        };
        let fields: Vec<_> = (3..=52).zip(tail.split_whitespace()).map(field).collect();
        Some(format!("{}{}) {}\n", self.id(id, View::process), &head[id.len()..], fields.join(" ")))
    }

    /// Only the lines that every kernel has are kept.
    fn status(&self, real: &str) -> String {
        let size = |pages: u64| format!("{:8} kB", pages * 4);
        let line = |line: &str| {
            let (key, value) = line.split_once(":\t")?;
            let value = match key {
                "State" => self.state(value).to_owned(),
                "Tgid" | "Pid" | "NStgid" | "NSpid" => self.id(value, View::process).to_string(),
                "PPid" => self.id(value, View::parent).to_string(),
                "NSpgid" => self.id(value, View::group).to_string(),
                "NSsid" => self.id(value, View::session).to_string(),
                "VmPeak" | "VmSize" => size(MAPPED),
                "VmHWM" | "VmRSS" | "RssAnon" | "VmData" => size(RESIDENT),
                "VmLck" | "VmPin" | "RssFile" | "RssShmem" | "VmStk" | "VmExe" | "VmLib" | "VmPTE" | "VmSwap" => {
                    size(0)
                }
                "FDSize" => "64".into(),
                "SigQ" => "0/65536".into(),
                "Mems_allowed" => "1".into(),
                "Ngid" | "Mems_allowed_list" | "voluntary_ctxt_switches" | "nonvoluntary_ctxt_switches" => "0".into(),
                "Name" | "Umask" | "TracerPid" | "Uid" | "Gid" | "Groups" | "Threads" | "NoNewPrivs" | "Seccomp" => {
                    value.to_owned()
                }
                _ if ["Sig", "Shd", "Cap", "Cpus_"].iter().any(|start| key.starts_with(start)) => value.to_owned(),
                _ => return None,
            };
            Some(format!("{key}:\t{value}\n"))
        };
        real.lines().filter_map(line).collect()
    }
}
