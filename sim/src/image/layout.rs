//! Where rgrind puts things. All of it lies where the kernel's own random choices lie, so no program can count on
//! having these addresses, and in the ranges that the sanitizers leave to the application.

use events::GuestAddr;
use std::ops::Range;

const MIB: u64 = 1 << 20;

/// The stack pointer at the program's entry. Arguments and environment lie above, so their size does not move it.
pub(crate) const STACK_POINTER: GuestAddr = GuestAddr(0x7ff0_0000_0000 - 2048);
/// The end of the stack proper.
pub(crate) const STACK_END: GuestAddr = GuestAddr(0x7ff0_0000_0000);
/// The stack's size at the start, as the kernel makes it.
pub(crate) const STACK_SIZE: u64 = 132 << 10;
/// What the stack may grow into.
pub(crate) const STACK_ZONE: Range<GuestAddr> = GuestAddr(0x7fd0_0000_0000)..STACK_END;
/// The strings of the arguments and environment begin a multiple of this above the stack pointer's page.
pub(crate) const STRINGS_ALIGNMENT: u64 = 64 << 10;
/// Executables and libraries, within reach of `rip`-relative operands in the first arena.
pub(crate) const NEAR: Range<GuestAddr> = GuestAddr(0x7fc0_2000_0000)..GuestAddr(0x7fc0_8000_0000);
pub(crate) const LARGEST_NEAR: u64 = 768 * MIB;
/// Arenas, from the top down.
pub(crate) const ARENAS: Range<GuestAddr> = GuestAddr(0x1_0000_0000)..GuestAddr(0x7fc0_1900_0000);
/// All other mappings.
pub(crate) const FAR: Range<GuestAddr> = GuestAddr(0x1_0000_0000)..GuestAddr(0x7fb0_0000_0000);
/// `MAP_32BIT` mappings.
pub(crate) const LOW: Range<GuestAddr> = GuestAddr(0x4000_0000)..GuestAddr(0x8000_0000);
/// The program break of a position-independent program.
pub(crate) const HEAP: GuestAddr = GuestAddr(0x5555_5600_0000);
/// Where the kernel never puts anything, for mappings on their way to a place that may still be taken.
pub(crate) const STAGING: GuestAddr = GuestAddr(0x4000_0000_0000);
/// The end of user addresses.
pub(crate) const END: GuestAddr = GuestAddr(0x7fff_ffff_f000);
/// The alignment of executables and of large anonymous mappings, which suits huge pages.
pub(crate) const HUGE_PAGE: u64 = 2 * MIB;
