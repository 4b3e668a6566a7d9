//! The host's caches, as the kernel describes them.

use cachemodel::{Caches, Geometry};
use std::fs;
use std::path::Path;

const FOLDER: &str = "/sys/devices/system/cpu/cpu0/cache";

/// The first-level caches, and the outermost as LL.
pub fn detect() -> Result<Caches, String> {
    detect_in(Path::new(FOLDER))
        .ok_or_else(|| format!("{FOLDER} does not describe this host's caches; give --I1, --D1 and --LL instead"))
}

fn detect_in(folder: &Path) -> Option<Caches> {
    let caches: Vec<_> = fs::read_dir(folder).ok()?.filter_map(|entry| read_cache(&entry.ok()?.path())).collect();
    let first = |kind| caches.iter().find(|cache| cache.level == 1 && cache.kind == kind).map(|cache| cache.geometry);
    let outermost = caches.iter().filter(|cache| cache.level > 1).max_by_key(|cache| cache.level)?;
    Some(Caches { i1: first("Instruction")?, d1: first("Data")?, ml: None, ll: outermost.geometry })
}

struct HostCache {
    level: u64,
    kind: String,
    geometry: Geometry,
}

fn read_cache(folder: &Path) -> Option<HostCache> {
    let text = |name| Some(fs::read_to_string(folder.join(name)).ok()?.trim().to_owned());
    let number = |name| text(name)?.trim_end_matches('K').parse::<u64>().ok();
    let (size, ways) = (number("size")?.checked_mul(1024)?, number("ways_of_associativity")?);
    let geometry = Geometry::nearest(size, ways, number("coherency_line_size")?).ok()?;
    Some(HostCache { level: number("level")?, kind: text("type")?, geometry })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_the_outermost_cache_and_rounds_its_sets() {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(detect_in(folder.path()), None);
        let levels = ["1 Data 48K 12", "1 Instruction 32K 8", "2 Unified 2048K 16", "3 Unified 12288K 16"];
        for (index, fields) in levels.iter().enumerate() {
            let cache = folder.path().join(format!("index{index}"));
            fs::create_dir(&cache).unwrap();
            let names = ["level", "type", "size", "ways_of_associativity", "coherency_line_size"];
            for (name, value) in names.iter().zip(fields.split(' ').chain(["64"])) {
                fs::write(cache.join(name), format!("{value}\n")).unwrap();
            }
        }
        let caches = detect_in(folder.path()).unwrap();
        assert_eq!([caches.d1, caches.ll], ["48K,12,64", "12M,24,64"].map(|text| text.parse().unwrap()));
    }
}
