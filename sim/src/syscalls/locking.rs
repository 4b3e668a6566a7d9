//! `mlockall`, which must neither lock the arena nor count it against the program's limit.

use crate::error::Result;
use crate::image::layout;
use crate::os::registers::Call;
use crate::space::{Content, Space, page_down};
use crate::tracee::Tracee;
use libc::*;

/// Locks the program's mappings one by one, and returns the call's result.
pub(super) fn lock_all(call: Call, tracee: &mut Tracee, space: &Space) -> Result<i64> {
    let flags = call.int(0);
    if flags & MCL_CURRENT == 0 || flags & !(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) != 0 {
        return tracee.inject(call);
    }
    let for_future = call.with(0, (flags & !MCL_CURRENT) as u64);
    let mut result =
        tracee.inject(if flags & MCL_FUTURE != 0 { for_future } else { Call::new(SYS_munlockall, &[]) })?;
    let stack_start = page_down(tracee.registers.sp()).min(layout::STACK_END - layout::STACK_SIZE);
    for (range, region) in space.regions().filter(|(_, region)| region.content != Content::Hidden) {
        // Only the top of the stack's zone is mapped.
        let start = match region.content {
            Content::Stack if range.contains(&stack_start) => stack_start,
            Content::Stack => range.start.max(layout::STACK_END - layout::STACK_SIZE).min(range.end),
            _ => range.start,
        };
        // `mlockall` fills what it can, and a page that cannot be filled is no error to it.
        if result == 0 {
            result = tracee.inject(Call::new(SYS_mlock2, &[start.0, range.end - start, MLOCK_ONFAULT.into()]))?;
        }
        if result == 0 && flags & MCL_ONFAULT == 0 {
            tracee.inject(Call::new(SYS_mlock, &[start.0, range.end - start]))?;
        }
    }
    if result != 0 {
        tracee.inject(Call::new(SYS_munlockall, &[]))?;
    }
    Ok(result)
}
