//! The options of `--tool=massif`. Doc comments here are the help.

use clap::{Args, ValueEnum, value_parser};
use collect::{MassifOptions, MassifTime, OwnFunction};
use outfmt::MassifStyle;

/// Their names, and that of one that has nothing to do since the peak is exact.
pub const NAMES: [&str; 8] = [
    "massif-out-file",
    "depth",
    "detailed-freq",
    "heap-admin",
    "max-snapshots",
    "peak-inaccuracy",
    "threshold",
    "time-unit",
];

#[derive(Debug, Args)]
#[command(next_help_heading = "For --tool=massif")]
pub struct MassifArgs {
    /// The most calls to show of a stack
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = value_parser!(u8).range(1..), hide_short_help = true)]
    depth: u8,
    /// Give the stacks of every Nth snapshot
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(1..), hide_short_help = true)]
    detailed_freq: u32,
    /// The bytes that the allocator is taken to need for each block
    #[arg(long, value_name = "N", default_value_t = 8, hide_short_help = true)]
    heap_admin: u16,
    /// The most snapshots to keep
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u16).range(10..), hide_short_help = true)]
    max_snapshots: u16,
    /// Sum the calls that hold less than this share of a snapshot
    #[arg(long, value_name = "PERCENT", default_value = "1", value_parser = percentage, hide_short_help = true)]
    threshold: f64,
    /// What stands for time
    #[arg(long, value_enum, value_name = "UNIT", default_value = "i", ignore_case = true, hide_short_help = true)]
    time_unit: TimeUnit,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum TimeUnit {
    /// Instructions
    I,
    /// Millions of instructions
    Ms,
    /// Bytes allocated and freed
    #[value(name = "B")]
    B,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|percent| (0.0..=100.0).contains(percent)).ok_or("expected a number from 0 to 100")
}

impl MassifArgs {
    pub fn options(&self) -> MassifOptions {
        MassifOptions {
            heap_admin: self.heap_admin.into(),
            time_unit: self.unit().0,
            detailed_freq: self.detailed_freq as usize,
            max_snapshots: self.max_snapshots.into(),
        }
    }

    /// To Massif, `--alloc-fn` names functions that only pass an allocation on.
    pub fn style(&self, wrappers: &[OwnFunction]) -> MassifStyle {
        let wrappers = wrappers.iter().map(|function| function.pattern.clone()).collect();
        let (time_unit, depth, threshold) = (self.unit().1, self.depth.into(), self.threshold);
        let description = format!("--time-unit={time_unit} --depth={depth} --threshold={threshold}");
        MassifStyle { description, time_unit, depth, threshold, wrappers }
    }

    fn unit(&self) -> (MassifTime, &'static str) {
        match self.time_unit {
            TimeUnit::I => (MassifTime::Instructions, "i"),
            TimeUnit::Ms => (MassifTime::Milliseconds, "ms"),
            TimeUnit::B => (MassifTime::Bytes, "B"),
        }
    }
}
