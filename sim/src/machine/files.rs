//! The files under `/proc` and `/sys` that describe the fixed machine.

use super::{MEMORY_BYTES, Machine, PROCESSORS, UPTIME, cpuid, sysfs};
use crate::Cpu;
use schedule::Nanos;

/// What opening a file gives.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Substitute {
    Text(String),
    Missing,
}

const V2_FLAGS: &str = "fpu vme de pse tsc msr pae mce cx8 apic sep mtrr pge mca cmov pat pse36 clflush mmx fxsr sse \
                        sse2 ht syscall nx rdtscp lm constant_tsc nonstop_tsc pni ssse3 cx16 sse4_1 sse4_2 popcnt lahf_lm";
const V3_FLAGS: &str = " pclmulqdq fma movbe aes xsave avx f16c rdrand abm bmi1 avx2 bmi2 erms rdseed";

/// The substitute for an absolute, normalised path, if it has one. `elapsed` is the virtual time.
pub(crate) fn substitute(machine: &Machine, path: &str, elapsed: Nanos) -> Option<Substitute> {
    if path == "/proc/uptime" && machine.virtual_clock {
        let hundredths = (UPTIME + elapsed).whole(Nanos::MILLISECOND) / 10;
        return Some(Substitute::Text(format!("{}.{:02} 0.00\n", hundredths / 100, hundredths % 100)));
    } else if !machine.is_fixed() {
        return None;
    }
    let all = format!("0-{}\n", PROCESSORS - 1);
    let text = if sysfs::is_replaced(path) {
        match sysfs::find(path) {
            Some(sysfs::Node::File(text)) => text.clone(),
            Some(sysfs::Node::Folder(_)) => return None,
            None => return Some(Substitute::Missing),
        }
    } else if path.starts_with("/sys/fs/cgroup/") {
        match path.rsplit('/').next()? {
            "cpu.max" => "max 100000\n".into(),
            "memory.max" | "memory.high" | "memory.swap.max" => "max\n".into(),
            "cpu.cfs_quota_us" => "-1\n".into(),
            "memory.limit_in_bytes" | "memory.soft_limit_in_bytes" => "9223372036854771712\n".into(),
            "cpuset.cpus" | "cpuset.cpus.effective" | "cpuset.effective_cpus" => all,
            _ => return None,
        }
    } else {
        match path {
            "/proc/cpuinfo" => (0..PROCESSORS).map(|number| processor_info(machine.cpu, number)).collect(),
            "/proc/meminfo" => memory_info(),
            "/proc/stat" => statistics(machine),
            "/proc/loadavg" => "0.00 0.00 0.00 1/1 1\n".into(),
            // In no control group, a program has no reason to read the host's mounts in search of limits.
            "/proc/self/cgroup" => String::new(),
            "/proc/cgroups" => "#subsys_name\thierarchy\tnum_cgroups\tenabled\n".into(),
            _ => return None,
        }
    };
    Some(Substitute::Text(text))
}

/// `/proc/self/status` without the tracer, and with the fixed machine's processors.
pub(crate) fn status(machine: &Machine, real: &str) -> String {
    let line = |line: &str| match line.split_once(':') {
        Some(("TracerPid", _)) => "TracerPid:\t0\n".to_owned(),
        Some(("Cpus_allowed", _)) if machine.is_fixed() => format!("Cpus_allowed:\t{:x}\n", (1 << PROCESSORS) - 1),
        Some(("Cpus_allowed_list", _)) if machine.is_fixed() => format!("Cpus_allowed_list:\t0-{}\n", PROCESSORS - 1),
        _ => format!("{line}\n"),
    };
    real.lines().map(line).collect()
}

fn processor_info(cpu: Cpu, number: u32) -> String {
    format!(
        "processor\t: {number}\nvendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 60\nmodel name\t: {}\n\
         stepping\t: 3\ncpu MHz\t\t: 1000.000\ncache size\t: 8192 KB\nphysical id\t: 0\nsiblings\t: {PROCESSORS}\n\
         core id\t\t: {number}\ncpu cores\t: {PROCESSORS}\nfpu\t\t: yes\ncpuid level\t: 13\nflags\t\t: {V2_FLAGS}{}\n\
         bogomips\t: 2000.00\nclflush size\t: 64\ncache_alignment\t: 64\n\
         address sizes\t: 39 bits physical, 48 bits virtual\n\n",
        cpuid::brand(),
        if cpu == Cpu::V3 { V3_FLAGS } else { "" },
    )
}

fn memory_info() -> String {
    let all = MEMORY_BYTES / 1024;
    #[rustfmt::skip]
    let sizes = [
        ("MemTotal:", all), ("MemFree:", all), ("MemAvailable:", all), ("Buffers:", 0), ("Cached:", 0), ("Active:", 0),
        ("Inactive:", 0), ("SwapTotal:", 0), ("SwapFree:", 0), ("Shmem:", 0), ("SReclaimable:", 0), ("Hugepagesize:", 2048),
    ];
    sizes.map(|(name, size)| format!("{name:16}{size:8} kB\n")).concat()
}

fn statistics(machine: &Machine) -> String {
    let names = ["cpu ".to_owned()].into_iter().chain((0..PROCESSORS).map(|number| format!("cpu{number}")));
    let times: String = names.map(|name| format!("{name} 0 0 0 0 0 0 0 0 0 0\n")).collect();
    let boot = (machine.date - UPTIME).whole(Nanos::SECOND);
    format!("{times}intr 0\nctxt 0\nbtime {boot}\nprocesses 1\nprocs_running 1\nprocs_blocked 0\n")
}
