//! Options for the models. Doc comments here are the help.

use super::values::{self, Switch};
use cachemodel::{Caches, Geometry, TlbGeometry, Tlbs};
use clap::Args;
use collect::{CacheOptions, OwnFunction};

const GEOMETRY: &str = "SIZE,WAYS,LINE";
const TLB: &str = "ENTRIES,WAYS,PAGE";

#[derive(Debug, Args)]
#[command(next_help_heading = "What to simulate")]
pub struct SimulationArgs {
    /// Simulate the caches; any cache or TLB option implies it
    #[arg(long, alias = "simulate-cache", switch = false, hide_short_help = true)]
    cache_sim: bool,
    /// Simulate branch prediction
    #[arg(long, switch = false)]
    pub branch_sim: bool,
    /// Estimate the cycles of an out-of-order core, as Cy and its five parts
    #[arg(long, alias = "cycle-estimation", switch = false)]
    pub cycle_sim: bool,
    /// Count allocations, and the bytes live at the peak and at the end
    #[arg(long, switch = false)]
    pub heap: bool,
    /// A function of the program's own that returns a new block; F:N takes the size from argument N
    #[arg(long, value_name = "F", value_parser = values::own_function, hide_short_help = true)]
    pub alloc_fn: Vec<OwnFunction>,
    /// A function that frees such a block; F:N takes the block from argument N
    #[arg(long, value_name = "F", value_parser = values::own_function, hide_short_help = true)]
    pub free_fn: Vec<OwnFunction>,
    /// Count the first touches of data pages, which stand for page faults
    #[arg(long, switch = false, hide_short_help = true)]
    pub page_sim: bool,
    /// Find the cache lines that threads fight over
    #[arg(long, switch = false)]
    pub sharing: bool,
    /// CodSpeed's option for seeded secure randomness, which --deterministic includes
    #[arg(long, switch = false, hide_short_help = true)]
    pub deterministic_rng: bool,
    /// Use the caches of: default, host, haswell, skylake, icelake, zen2, zen3 or zen4
    #[arg(long, value_name = "NAME", value_parser = values::caches)]
    caches: Option<Caches>,
    /// The first-level instruction cache [default: 32K,8,64]
    #[arg(long = "I1", value_name = GEOMETRY, hide_short_help = true)]
    i1: Option<Geometry>,
    /// The first-level data cache [default: 32K,8,64]
    #[arg(long = "D1", value_name = GEOMETRY, hide_short_help = true)]
    d1: Option<Geometry>,
    /// Add a middle cache
    #[arg(long = "ML", value_name = GEOMETRY, hide_short_help = true)]
    ml: Option<Geometry>,
    /// The last-level cache [default: 8M,16,64]
    #[arg(long = "LL", alias = "L2", value_name = GEOMETRY, hide_short_help = true)]
    ll: Option<Geometry>,
    /// Tell cold, capacity and conflict misses apart
    #[arg(long, switch = false)]
    miss_causes: bool,
    /// Charge misses to the variables and heap blocks that they touch
    #[arg(long, switch = false)]
    data_sim: bool,
    /// Count write-backs of dirty lines
    #[arg(long, switch = false, hide_short_help = true)]
    simulate_wb: bool,
    /// Simulate a stream prefetcher
    #[arg(long, switch = false, hide_short_help = true)]
    simulate_hwpref: bool,
    /// Measure how much of each loaded line is used
    #[arg(long, switch = false, hide_short_help = true)]
    cacheuse: bool,
    /// Simulate the TLBs, and count accesses that cross a line
    #[arg(long, switch = false, hide_short_help = true)]
    tlb_sim: bool,
    /// The instruction TLB; implies --tlb-sim
    #[arg(long = "ITLB", value_name = TLB, hide_short_help = true)]
    itlb: Option<TlbGeometry>,
    /// The data TLB; implies --tlb-sim
    #[arg(long = "DTLB", value_name = TLB, hide_short_help = true)]
    dtlb: Option<TlbGeometry>,
    /// The second-level TLB; implies --tlb-sim
    #[arg(long = "STLB", value_name = TLB, hide_short_help = true)]
    stlb: Option<TlbGeometry>,
}

impl SimulationArgs {
    pub fn caches(&self) -> Option<CacheOptions> {
        let preset = self.caches.unwrap_or_default();
        let geometry = Caches {
            i1: self.i1.unwrap_or(preset.i1),
            d1: self.d1.unwrap_or(preset.d1),
            ml: self.ml.or(preset.ml),
            ll: self.ll.unwrap_or(preset.ll),
        };
        self.cache_sim.then_some(CacheOptions {
            geometry,
            write_back: self.simulate_wb,
            prefetch: self.simulate_hwpref,
            line_use: self.cacheuse,
            miss_causes: self.miss_causes,
            data: self.data_sim,
        })
    }

    pub fn tlbs(&self) -> Option<Tlbs> {
        let default = Tlbs::default();
        (self.cache_sim && self.tlb_sim).then(|| Tlbs {
            itlb: self.itlb.unwrap_or(default.itlb),
            dtlb: self.dtlb.unwrap_or(default.dtlb),
            stlb: self.stlb.unwrap_or(default.stlb),
        })
    }
}
