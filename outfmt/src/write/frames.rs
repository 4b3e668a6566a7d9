//! Allocation stacks, as Valgrind's heap profilers word them.

use callgraph::memory::{AllocationStack, Location};
use callgraph::profile::Profile;

/// The calls of a stack, newest first, down to `main` if it has one.
pub fn down_to_main(profile: &Profile, stack: &AllocationStack) -> Vec<Location> {
    let mut locations: Vec<_> = profile.extras().heap.locations(stack).collect();
    let main = locations.iter().rposition(|it| profile.names.text(it.function) == "main");
    locations.truncate(main.map_or(usize::MAX, |main| main + 1));
    locations
}

/// `0xADDRESS: FUNCTION (WHERE)`.
pub fn describe(profile: &Profile, Location { object, function, position }: Location) -> String {
    let [object, function, file] = [object, function, position.file].map(|name| profile.names.text(name));
    let place = match position.line {
        0 => format!("in {object}"),
        line => format!("{}:{line}", file.rsplit('/').next().unwrap_or(file)),
    };
    format!("{:#X}: {} ({place})", position.address, if function.starts_with("0x") { "???" } else { function })
}
