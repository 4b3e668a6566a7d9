//! The folders under `/sys` that describe the fixed machine's processors and memory. They replace the host's whole.

use super::cpuid::{self, Cache};
use super::{MEMORY_BYTES, PROCESSORS};
use crate::space::FileId;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

const CPU: &str = "/sys/devices/system/cpu";
const NODE: &str = "/sys/devices/system/node";
/// The host's folders that are replaced. The last two repeat parts of the first two, as the kernel's links do.
const ROOTS: [&str; 4] = [CPU, NODE, "/sys/bus/cpu/devices", "/sys/bus/node/devices"];

/// The last number that the kernel would give to a file system with no disk.
const DEVICE: u64 = libc::makedev(0, (1 << 20) - 1);

/// What is at a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Node {
    File(String),
    /// With the names in it.
    Folder(BTreeSet<String>),
}

static TREE: LazyLock<BTreeMap<String, Node>> = LazyLock::new(|| {
    let mut tree = BTreeMap::new();
    for (mut path, text) in files() {
        tree.insert(path.clone(), Node::File(text + "\n"));
        while let Some((folder, name)) = path.rsplit_once('/').filter(|(folder, _)| is_replaced(folder)) {
            if let Node::Folder(names) = tree.entry(folder.to_owned()).or_insert(Node::Folder(BTreeSet::new())) {
                names.insert(name.to_owned());
            }
            path.truncate(folder.len());
        }
    }
    tree
});

/// Whether the fixed machine, not the host, decides what is at this absolute, normalised path.
pub(crate) fn is_replaced(path: &str) -> bool {
    ROOTS.iter().any(|root| path.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')))
}

/// What is at a path, and the path itself to keep.
pub(crate) fn find(path: &str) -> Option<(&'static str, &'static Node)> {
    TREE.get_key_value(path).map(|(path, node)| (path.as_str(), node))
}

/// The device and inode number of a path.
pub(crate) fn id(path: &str) -> FileId {
    FileId { device: DEVICE, inode: 1 + TREE.keys().take_while(|other| other.as_str() <= path).count() as u64 }
}

pub(crate) fn owns(file: FileId) -> bool {
    file.device == DEVICE
}

type Files = Vec<(String, String)>;

fn under<const N: usize>(folder: &str, files: [(&str, String); N]) -> Files {
    files.into_iter().map(|(name, text)| (format!("{folder}/{name}"), text)).collect()
}

/// Some processors, in the kernel's two notations.
#[derive(Clone, Copy)]
enum Set {
    One(u32),
    All,
}

impl Set {
    fn list(self) -> String {
        if let Self::One(number) = self { number.to_string() } else { format!("0-{}", PROCESSORS - 1) }
    }

    fn mask(self) -> String {
        format!("{:x}", if let Self::One(number) = self { 1 << number } else { (1 << PROCESSORS) - 1 })
    }
}

fn files() -> Files {
    let (all, empty) = (|| Set::All.list(), String::new);
    // CPUID gives each core two threads, as a real processor does when the kernel leaves the second unused.
    #[rustfmt::skip]
    let mut files = under(CPU, [
        ("online", all()), ("possible", all()), ("present", all()), ("offline", empty()), ("isolated", empty()),
        ("kernel_max", "63".into()), ("smt/active", "0".into()), ("smt/control", "forceoff".into()),
    ]);
    for (number, root) in (0..PROCESSORS).flat_map(|number| [(number, CPU), (number, ROOTS[2])]) {
        files.extend(processor(&format!("{root}/cpu{number}"), number));
    }
    let names = ["online", "possible", "has_cpu", "has_memory", "has_normal_memory"];
    files.extend(under(NODE, names.map(|name| (name, "0".into()))));
    let size = MEMORY_BYTES / 1024;
    let memory = format!("Node 0 MemTotal: {size:14} kB\nNode 0 MemFree: {size:15} kB\nNode 0 MemUsed: {:15} kB", 0);
    for root in [NODE, ROOTS[3]] {
        let node =
            [("cpulist", all()), ("cpumap", Set::All.mask()), ("distance", "10".into()), ("meminfo", memory.clone())];
        files.extend(under(&format!("{root}/node0"), node));
    }
    files
}

fn processor(folder: &str, number: u32) -> Files {
    let (own, all) = (Set::One(number), Set::All);
    let mut files = under(folder, [("online", "1".into())]);
    #[rustfmt::skip]
    files.extend(under(&format!("{folder}/topology"), [
        ("physical_package_id", "0".into()), ("die_id", "0".into()), ("core_id", number.to_string()),
        ("thread_siblings", own.mask()), ("thread_siblings_list", own.list()),
        ("core_cpus", own.mask()), ("core_cpus_list", own.list()),
        ("core_siblings", all.mask()), ("core_siblings_list", all.list()),
        ("die_cpus", all.mask()), ("die_cpus_list", all.list()),
        ("package_cpus", all.mask()), ("package_cpus_list", all.list()),
    ]));
    for (index, Cache { level, kind, ways, line, sets, is_shared }) in cpuid::caches().enumerate() {
        let (users, id) = if is_shared { (all, 0) } else { (own, number) };
        #[rustfmt::skip]
        files.extend(under(&format!("{folder}/cache/index{index}"), [
            ("id", id.to_string()), ("level", level.to_string()), ("type", kind.into()),
            ("size", format!("{}K", ways * line * sets / 1024)), ("ways_of_associativity", ways.to_string()),
            ("coherency_line_size", line.to_string()), ("number_of_sets", sets.to_string()),
            ("physical_line_partition", "1".into()),
            ("shared_cpu_map", users.mask()), ("shared_cpu_list", users.list()),
        ]));
    }
    files
}
