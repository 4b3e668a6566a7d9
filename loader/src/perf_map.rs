//! Names of generated code, from the `/tmp/perf-PID.map` that runtimes write for `perf`.

use crate::GuestAddr;
use crate::debug_file::open_regular;
use address::RangeMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// File times come from a clock that may lag by a tick.
const CLOCK_SLACK: Duration = Duration::from_secs(1);

/// A function that a runtime has generated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GeneratedFunction {
    /// Its first byte.
    pub start: GuestAddr,
    /// The runtime's name for it.
    pub name: Arc<str>,
}

/// What one process has said about its generated code. Later lines replace earlier ones.
#[derive(Clone, Debug)]
pub struct PerfMap {
    path: PathBuf,
    started: SystemTime,
    consumed: u64,
    functions: RangeMap<GeneratedFunction>,
}

impl PerfMap {
    /// The map of a process that starts now: an older file is another process's. Reads nothing yet.
    pub fn new(pid: u32) -> Self {
        Self::at(format!("/tmp/perf-{pid}.map").into())
    }

    fn at(path: PathBuf) -> Self {
        Self { path, started: SystemTime::now(), consumed: 0, functions: RangeMap::default() }
    }

    /// Reads the lines that have been added since the last call. A missing file, or another user's, adds nothing.
    pub fn refresh(&mut self) {
        let Ok(added) = self.read_added() else { return };
        let complete = &added[..memchr::memrchr(b'\n', &added).map_or(0, |last| last + 1)];
        self.consumed += complete.len() as u64;
        for (start, size, name) in String::from_utf8_lossy(complete).lines().filter_map(parse_line) {
            self.functions.insert(start..start + size, GeneratedFunction { start, name: name.into() });
        }
    }

    /// The function that contains `address`, as of the last refresh.
    pub fn function_at(&self, address: GuestAddr) -> Option<&GeneratedFunction> {
        self.functions.get(address).map(|(_, function)| function)
    }

    fn read_added(&mut self) -> io::Result<Vec<u8>> {
        let mut file = open_regular(&self.path)?;
        let metadata = file.metadata()?;
        let mut added = Vec::new();
        if metadata.uid() == nix::unistd::geteuid().as_raw() && metadata.modified()? + CLOCK_SLACK >= self.started {
            if metadata.len() < self.consumed {
                self.consumed = 0;
            }
            file.seek(SeekFrom::Start(self.consumed))?;
            file.read_to_end(&mut added)?;
        }
        Ok(added)
    }
}

/// `START SIZE name`, with both numbers in hexadecimal.
fn parse_line(line: &str) -> Option<(GuestAddr, u64, &str)> {
    let hex = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).ok();
    let (start, rest) = line.trim().split_once(' ')?;
    let (size, name) = rest.trim_start().split_once(' ')?;
    Some((GuestAddr(hex(start)?), hex(size)?, name.trim_start()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    #[test]
    fn follows_a_growing_file() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let mut map = PerfMap::at(file.path().to_owned());
        let name = |map: &PerfMap, at| map.function_at(GuestAddr(at)).map(|function| function.name.to_string());
        write!(file, "1000 20 JS:*fib a.js:1\r\nnonsense\n0x1010 0x8 ha").unwrap();
        map.refresh();
        assert_eq!(name(&map, 0x1010).as_deref(), Some("JS:*fib a.js:1"));
        writeln!(file, "lf").unwrap();
        map.refresh();
        assert_eq!(name(&map, 0x1010).as_deref(), Some("half"));
        assert_eq!(name(&map, 0x1020), None);
    }
}
