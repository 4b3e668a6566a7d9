//! The caches of some real processors.

use crate::{Caches, Geometry};

/// The caches that one core of a real processor can use. All lines are 64 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Preset {
    /// What it is called on the command line.
    pub name: &'static str,
    /// A processor that has these caches.
    pub processor: &'static str,
    /// Its L1, L2 and L3.
    pub caches: Caches,
}

/// Every preset.
pub const PRESETS: &[Preset] = &[
    Preset::new("haswell", "Intel Core i7-4770", (32, 8), (256, 8), (8 << 10, 16)),
    Preset::new("skylake", "Intel Core i7-6700", (32, 8), (256, 4), (8 << 10, 16)),
    Preset::new("icelake", "Intel Core i7-1065G7", (48, 12), (512, 8), (8 << 10, 16)),
    Preset::new("zen2", "AMD Ryzen 7 3700X", (32, 8), (512, 8), (16 << 10, 16)),
    Preset::new("zen3", "AMD Ryzen 7 5800X", (32, 8), (512, 8), (32 << 10, 16)),
    Preset::new("zen4", "AMD Ryzen 7 7700X", (32, 8), (1 << 10, 8), (32 << 10, 16)),
];

/// Kibibytes and ways.
type Dimensions = (u64, u64);

impl Preset {
    /// The preset of this name, in any letter case.
    pub fn named(name: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.name.eq_ignore_ascii_case(name))
    }

    const fn new(name: &'static str, processor: &'static str, d1: Dimensions, ml: Dimensions, ll: Dimensions) -> Self {
        let caches = Caches {
            i1: Geometry::known(32, 8),
            d1: Geometry::known(d1.0, d1.1),
            ml: Some(Geometry::known(ml.0, ml.1)),
            ll: Geometry::known(ll.0, ll.1),
        };
        Self { name, processor, caches }
    }
}
