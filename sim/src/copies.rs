//! *Remote copies*: a thread that polls the mailbox reads and writes its own memory for the tracer.
//!
//! That takes half as long as asking the kernel. A copy that faults leaves the thread in a ptrace stop.

use crate::error::Result;
use crate::os::memory::to_bytes;
use crate::port::Port;
use crate::remote;
use crate::tracee::Tracee;
use events::GuestAddr;
use translate::{Arena, Order, Word};

/// The bytes of a list of [`Order::Copy`] with so many entries.
const fn list_size(entries: usize) -> usize {
    8 * (3 * entries + 1)
}

/// Words of the thread's memory, in whichever way is quicker.
pub(crate) fn words<const N: usize>(tracee: &mut Tracee, address: GuestAddr) -> Result<Option<[u64; N]>> {
    Ok(fetch(tracee, address, 8 * N)?.or_else(|| tracee.memory().words(address)))
}

/// The same for an `int`.
pub(crate) fn u32(tracee: &mut Tracee, address: GuestAddr) -> Result<Option<u32>> {
    Ok(fetch(tracee, address, 4)?.map(|[word]| word as u32).or_else(|| tracee.memory().u32(address)))
}

fn fetch<const N: usize>(tracee: &mut Tracee, address: GuestAddr, length: usize) -> Result<Option<[u64; N]>> {
    let Some(port) = remote::listener(tracee) else { return Ok(None) };
    // Two words fit beside the list in the cache line of the mailbox.
    let list = if N <= 2 { Word::Argument(0).offset() } else { Arena::SCRATCH.start };
    let copy = list + list_size(1);
    (list..)
        .step_by(8)
        .zip([length as u64, address.0, port.arena.address(copy).0, 0])
        .for_each(|(at, word)| port.memory.store(at, word));
    Ok(carry_out(tracee, &port, list)?.then(|| std::array::from_fn(|index| port.memory.load(copy + 8 * index))))
}

/// Writes a few short pieces, and returns whether all could be written.
pub(crate) fn write<const N: usize>(tracee: &mut Tracee, port: &Port, pieces: [(GuestAddr, &[u8]); N]) -> Result<bool> {
    let (mut list, mut copy) = (Vec::new(), Arena::SCRATCH.start + list_size(N));
    for (address, bytes) in pieces {
        list.extend([bytes.len() as u64, port.arena.address(copy).0, address.0]);
        port.memory.write(copy, bytes);
        copy += bytes.len();
    }
    list.push(0);
    port.stage(&to_bytes(&list));
    carry_out(tracee, port, Arena::SCRATCH.start)
}

fn carry_out(tracee: &mut Tracee, port: &Port, list: usize) -> Result<bool> {
    port.set_word(Word::Call, port.arena.address(list).0);
    Ok(remote::carry_out(tracee, port, Order::Copy)?.is_some())
}
