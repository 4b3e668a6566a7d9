//! Single files under `/proc` and `/sys` that describe the fixed machine.

use super::{MEMORY_BYTES, Machine, PROCESSORS, SYSTEM_NAMES, UPTIME, cpuid};
use crate::Cpu;
use schedule::{Nanos, Random};

const V2_FLAGS: &str = "fpu vme de pse tsc msr pae mce cx8 apic sep mtrr pge mca cmov pat pse36 clflush mmx fxsr sse \
                        sse2 ht syscall nx rdtscp lm constant_tsc nonstop_tsc pni ssse3 cx16 sse4_1 sse4_2 popcnt lahf_lm";
const V3_FLAGS: &str = " pclmulqdq fma movbe aes xsave avx f16c rdrand abm bmi1 avx2 bmi2 erms rdseed";

/// The text that stands in for the file at an absolute, normalised path, if any does. `elapsed` is the virtual time.
pub(crate) fn substitute(
    machine: &Machine,
    path: &str,
    elapsed: Nanos,
    read_real: impl FnOnce() -> Option<Vec<u8>>,
) -> Option<String> {
    if path == "/proc/uptime" && machine.virtual_clock {
        let hundredths = (UPTIME + elapsed).whole(Nanos::MILLISECOND) / 10;
        Some(format!("{}.{:02} 0.00\n", hundredths / 100, hundredths % 100))
    } else if machine.hermetic && is_counters(path) {
        read_real().map(|real| zeroed(&String::from_utf8_lossy(&real)))
    } else {
        let resources = || describe_resources(machine, path).filter(|_| machine.is_fixed());
        describe_system(path).filter(|_| machine.hermetic).or_else(resources)
    }
}

fn describe_resources(machine: &Machine, path: &str) -> Option<String> {
    Some(match (path, path.strip_prefix("/sys/fs/cgroup/").and_then(|rest| rest.rsplit('/').next())) {
        ("/proc/cpuinfo", _) => (0..PROCESSORS).map(|number| processor_info(machine.cpu, number)).collect(),
        ("/proc/meminfo", _) => memory_info(),
        ("/proc/stat", _) => statistics(machine),
        ("/proc/loadavg", _) => "0.00 0.00 0.00 1/1 1\n".into(),
        ("/proc/cgroups", _) => "#subsys_name\thierarchy\tnum_cgroups\tenabled\n".into(),
        (_, Some("cpu.max")) => "max 100000\n".into(),
        (_, Some("memory.max" | "memory.high" | "memory.swap.max")) => "max\n".into(),
        (_, Some("cpu.cfs_quota_us")) => "-1\n".into(),
        (_, Some("memory.limit_in_bytes" | "memory.soft_limit_in_bytes")) => "9223372036854771712\n".into(),
        (_, Some("cpuset.cpus" | "cpuset.cpus.effective" | "cpuset.effective_cpus")) => {
            format!("0-{}\n", PROCESSORS - 1)
        }
        (_, Some("cpuset.mems" | "cpuset.mems.effective" | "cpuset.effective_mems")) => "0\n".into(),
        _ => return None,
    })
}

/// The names and settings that a hermetic run fixes.
fn describe_system(path: &str) -> Option<String> {
    let [system, host, release, version, _, domain] = SYSTEM_NAMES;
    let text = match path {
        "/proc/version" => return Some(format!("{system} version {release} ({host}) {version}\n")),
        "/proc/sys/kernel/hostname" => host,
        "/proc/sys/kernel/osrelease" => release,
        "/proc/sys/kernel/version" => version,
        "/proc/sys/kernel/domainname" => domain,
        "/proc/sys/kernel/random/entropy_avail" => "256",
        // Above the virtual ids, which a program may hold against it.
        "/proc/sys/kernel/pid_max" => "99999999",
        // Allocators and runtimes lay out their heaps by this.
        "/sys/kernel/mm/transparent_hugepage/enabled" => "always [madvise] never",
        _ => return None,
    };
    Some(format!("{text}\n"))
}

/// Whether the real file tells of the host's name, its version or what it has been doing.
pub(crate) fn shows_host_state(path: &str) -> bool {
    is_counters(path) || path == "/proc/uptime" || path.starts_with("/proc") && describe_system(path).is_some()
}

fn is_counters(path: &str) -> bool {
    #[rustfmt::skip]
    const NAMES: [&str; 24] = [
        "vmstat", "interrupts", "softirqs", "diskstats", "schedstat", "buddyinfo", "zoneinfo", "slabinfo",
        "pagetypeinfo", "swaps", "key-users", "pressure/cpu", "pressure/io", "pressure/memory", "net/dev", "net/snmp",
        "net/netstat", "net/sockstat", "sys/fs/file-nr", "sys/fs/inode-nr", "sys/fs/dentry-state", "sys/fs/aio-nr",
        "sys/kernel/pty/nr", "sys/kernel/ns_last_pid",
    ];
    path.strip_prefix("/proc/").is_some_and(|name| NAMES.contains(&name))
}

/// A file of counters with each at zero, and one space between words, since columns follow the widths of numbers.
pub(super) fn zeroed(real: &str) -> String {
    let is_number = |text: &str| !text.is_empty() && text.chars().all(|it| it.is_ascii_digit() || it == '.');
    let word = |word: &str| match word.rsplit_once('=') {
        Some((name, value)) if is_number(value) => format!("{name}=0"),
        _ => if is_number(word) { "0" } else { word }.to_owned(),
    };
    real.lines().map(|line| line.split_whitespace().map(word).collect::<Vec<_>>().join(" ") + "\n").collect()
}

pub(crate) fn is_random(path: &str) -> bool {
    ["/proc/sys/kernel/random/uuid", "/proc/sys/kernel/random/boot_id"].contains(&path)
}

/// The seeded text of a file that [`is_random`]: a UUID of version 4. The boot id is one for the whole run.
pub(crate) fn random_id(path: &str, machine: &Machine, random: &mut Random) -> String {
    let mut boot = Random::new(machine.seed, u64::MAX);
    let source = if path.ends_with("boot_id") { &mut boot } else { random };
    let digits = format!("{:016x}{:016x}", source.word() & !0xf000 | 0x4000, source.word() >> 2 | 1 << 63);
    [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &digits[part]).join("-") + "\n"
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
