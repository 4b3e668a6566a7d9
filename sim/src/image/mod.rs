//! Moves a program that has just been executed to fixed addresses, and gives it an arena.

pub(crate) mod layout;
pub(crate) mod maps;
mod stack;

use crate::error::{Error, Result};
use crate::machine::Machine;
use crate::os::memory::{ForcedMemory, to_bytes};
use crate::os::registers::Call;
use crate::os::{PAGE, procfs};
use crate::port::Port;
use crate::remote;
use crate::space::{Content, Placed, Region, Space, overlap, page_up};
use crate::tracee::Tracee;
use events::{GuestAddr, GuestMemory};
use schedule::Random;
use stack::{Built, Start};
use std::ffi::OsString;
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::rc::Rc;
use translate::{Arena, CacheAddr, Routines};

const PURPOSE: &str = "move the program to its fixed addresses";
const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

/// A program as the kernel has loaded it.
pub(crate) struct Loaded {
    regions: Vec<Placed>,
    start: Start,
    memory: ForcedMemory,
}

/// A program that is ready for its first instruction.
pub(crate) struct Image {
    pub(crate) space: Space,
    pub(crate) port: Rc<Port>,
    pub(crate) memory: ForcedMemory,
}

/// The mappings of one ELF file, which move together.
struct Group {
    regions: Vec<Placed>,
    /// Where the kernel put them.
    original: Range<GuestAddr>,
    /// Whether the file is position-independent.
    is_movable: bool,
}

impl Loaded {
    pub(crate) fn read(tracee: &Tracee) -> Result<Self> {
        let failed = |error| Error::Host("read the program's memory", error);
        let malformed = || failed(io::ErrorKind::InvalidData.into());
        let regions = maps::parse(&procfs::path(tracee.tid, "maps").read().map_err(failed)?);
        let memory = ForcedMemory::open(tracee.tid).map_err(failed)?;
        let stack = regions.iter().find(|(_, region)| region.content == Content::Stack).ok_or_else(malformed)?;
        let mut bytes = vec![0; (stack.0.end - tracee.registers.sp()) as usize];
        memory.read(tracee.registers.sp(), &mut bytes);
        let start = Start::parse(&bytes, tracee.registers.sp()).ok_or_else(malformed)?;
        Ok(Self { regions, start, memory })
    }

    pub(crate) fn program(&self) -> PathBuf {
        OsString::from_vec(self.start.file_name.clone()).into()
    }

    pub(crate) fn command(&self) -> Vec<OsString> {
        self.start.command()
    }

    /// `spare` finds an arena that another process has left at a place. See [`Port::create`] for `may_poll`.
    pub(crate) fn install(
        self,
        tracee: &mut Tracee,
        machine: &Machine,
        random: &mut Random,
        spare: impl FnOnce(Arena) -> Option<Rc<Port>>,
        may_poll: bool,
    ) -> Result<Image> {
        let (groups, mut space) = (self.groups(), Space::default());
        tracee.forced_memory = Some(self.memory.clone());
        let foothold = self.gain_foothold(tracee)?;
        // Calls are quicker once there is an arena, so only what may be in its way goes before.
        let hidden = self.regions.iter().filter(|(_, region)| region.content == Content::Hidden);
        let (in_the_way, elsewhere): (Vec<_>, Vec<_>) = hidden.partition(|(range, _)| is_wanted(range));
        clear_kernel_mappings(tracee, &mut space, &in_the_way)?;
        let old_stack = self.regions.iter().find(|(_, region)| region.content == Content::Stack);
        let (groups, old_stack) = stage(tracee, groups, old_stack.expect("a loaded program has a stack").clone())?;

        let arena = space.reserve_arena(layout::ARENAS).expect("the space is all but empty");
        let text_place = foothold + PAGE / 2;
        let port = Port::create(
            tracee,
            arena,
            spare(arena),
            |text| (self.memory.write(text_place, text), text_place).1,
            may_poll,
        )?;
        remote::call(tracee, Call::new(libc::SYS_munmap, &[foothold.0, PAGE]))?;
        clear_kernel_mappings(tracee, &mut space, &elsewhere)?;

        let mut shifts = Vec::new();
        space.heap = layout::HEAP..layout::HEAP;
        for mut group in groups {
            if group.is_movable {
                let place = space.place_anywhere(group.original.end - group.original.start, layout::HUGE_PAGE, true);
                group.move_to(tracee, place.ok_or(Error::Host(PURPOSE, io::ErrorKind::OutOfMemory.into()))?)?;
            } else {
                space.heap = group.original.end..group.original.end;
            }
            shifts.push((group.original.clone(), group.regions[0].0.start - group.original.start));
            group.regions.into_iter().for_each(|(range, region)| space.insert(range, region));
        }
        let moved = |address: u64| {
            let shift = shifts.iter().find(|(range, _)| range.contains(&GuestAddr(address)));
            address.wrapping_add(shift.map_or(0, |(_, shift)| *shift))
        };

        if let Some((range, shift)) = shifts.get(1) {
            space.interpreter = range.start + *shift..range.end + *shift;
        }
        let mut values = machine.capabilities(|key| self.start.auxiliary(key)).to_vec();
        values
            .extend([libc::AT_PHDR, libc::AT_BASE, libc::AT_ENTRY].map(|key| [key, moved(self.start.auxiliary(key))]));
        let stack = self.start.build(&values, &random.bytes(16));
        map_stack(tracee, &mut space, &stack, old_stack.1.protection)?;
        space.auxiliary_vector = stack.auxiliary_bytes().into();
        if describe_to_kernel(tracee, &port, &space, &stack)? {
            remote::call(
                tracee,
                Call::new(libc::SYS_munmap, &[old_stack.0.start.0, old_stack.0.end - old_stack.0.start]),
            )?;
        } else if space.is_free(&old_stack.0) {
            space.insert(old_stack.0, Region::private(0, Content::Hidden));
        }
        (tracee.registers.rip, tracee.registers.rsp) = (moved(tracee.registers.rip), layout::STACK_POINTER.0);
        tracee.stop()?;
        Ok(Image { space, port, memory: self.memory })
    }

    /// The executable first, then its interpreter.
    fn groups(&self) -> Vec<Group> {
        let mut groups: Vec<Group> = Vec::new();
        let mut file = None;
        for (range, region) in &self.regions {
            match &region.content {
                Content::File(mapped, origin) if file.replace(mapped.id) != Some(mapped.id) => {
                    let is_movable = *origin == range.start && self.is_position_independent(range.start);
                    groups.push(Group { regions: Vec::new(), original: range.clone(), is_movable });
                }
                Content::File(..) | Content::Anonymous => {}
                _ => continue,
            }
            if let Some(group) = groups.last_mut() {
                group.regions.push((range.clone(), region.clone()));
                group.original.end = range.end;
            }
        }
        groups.sort_by_key(|group| !group.original.contains(&GuestAddr(self.start.auxiliary(libc::AT_ENTRY))));
        groups
    }

    /// Whether the ELF header at this address has the type `ET_DYN`.
    fn is_position_independent(&self, header: GuestAddr) -> bool {
        let mut kind = [0; 2];
        self.memory.read(header + std::mem::offset_of!(libc::Elf64_Ehdr, e_type) as u64, &mut kind);
        u16::from_le_bytes(kind) == libc::ET_DYN
    }

    /// Maps a page with a gadget, by way of one written briefly over the program's entry. Returns the page.
    fn gain_foothold(&self, tracee: &mut Tracee) -> Result<GuestAddr> {
        let write =
            |address, bytes: &[u8]| self.memory.write(address, bytes).map_err(|error| Error::Host(PURPOSE, error));
        let (entry, page, gadget) = (tracee.registers.pc(), layout::STAGING - PAGE, Routines::gadget_code());
        let mut original = gadget.clone();
        self.memory.read(entry, &mut original);
        write(entry, &gadget)?;
        tracee.gadget = CacheAddr(entry.0);
        map_anonymous(tracee, page..layout::STAGING, libc::PROT_READ | libc::PROT_EXEC, 0)?;
        write(entry, &original)?;
        write(page, &gadget)?;
        tracee.gadget = CacheAddr(page.0);
        Ok(page)
    }
}

/// Unmaps the vDSO and its data.
fn clear_kernel_mappings(tracee: &mut Tracee, space: &mut Space, mappings: &[&Placed]) -> Result<()> {
    for (range, region) in mappings {
        // A kernel that seals these refuses. The program is not told of them either way.
        if remote::call(tracee, Call::new(libc::SYS_munmap, &[range.start.0, range.end - range.start]))? != 0 {
            space.insert(range.clone(), Region { protection: 0, ..region.clone() });
        }
    }
    Ok(())
}

/// Whether a range reaches into the places that are about to be filled.
fn is_wanted(range: &Range<GuestAddr>) -> bool {
    let wanted =
        [layout::FAR.end - (4 << 30)..layout::NEAR.end, layout::STACK_END - (1 << 30)..layout::STACK_END + (1 << 30)];
    wanted.iter().any(|wanted| overlap(wanted, range))
}

impl Group {
    fn move_to(&mut self, tracee: &mut Tracee, place: GuestAddr) -> Result<()> {
        let shift = place - self.regions[0].0.start;
        for (range, region) in &mut self.regions {
            let (length, flags) = (range.end - range.start, (libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED) as u64);
            let args = [range.start.0, length, length, flags, (range.start + shift).0];
            remote::require(tracee, PURPOSE, Call::new(libc::SYS_mremap, &args))?;
            (*range, *region) = (range.start + shift..range.end + shift, region.clone().moved(shift));
        }
        Ok(())
    }
}

/// Moves aside whatever the kernel happened to put where it is in the way.
fn stage(tracee: &mut Tracee, mut groups: Vec<Group>, stack: Placed) -> Result<(Vec<Group>, Placed)> {
    let mut stack = Group { original: stack.0.clone(), regions: vec![stack], is_movable: true };
    let mut place = layout::STAGING;
    for group in groups.iter_mut().chain([&mut stack]) {
        if group.is_movable && is_wanted(&group.original) {
            group.move_to(tracee, place)?;
            place = place + (group.original.end - group.original.start) + layout::HUGE_PAGE;
        }
    }
    Ok((groups, stack.regions.remove(0)))
}

fn map_anonymous(tracee: &mut Tracee, range: Range<GuestAddr>, protection: i32, flags: i32) -> Result<()> {
    let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
    let args = [range.start.0, range.end - range.start, protection as u64, flags as u64, u64::MAX];
    remote::require(tracee, PURPOSE, Call::new(libc::SYS_mmap, &args)).map(drop)
}

/// The strings get a mapping of their own, so that they do not count against the stack limit.
fn map_stack(tracee: &mut Tracee, space: &mut Space, stack: &Built, protection: i32) -> Result<()> {
    let end = page_up(layout::STACK_POINTER + stack.bytes.len() as u64);
    let end = layout::STACK_END + (end - layout::STACK_END).next_multiple_of(4 * layout::STRINGS_ALIGNMENT);
    map_anonymous(tracee, layout::STACK_END - layout::STACK_SIZE..layout::STACK_END, protection, libc::MAP_GROWSDOWN)?;
    map_anonymous(tracee, layout::STACK_END..end, READ_WRITE, 0)?;
    space.insert(layout::STACK_ZONE, Region::private(protection, Content::Stack));
    space.insert(layout::STACK_END..end, Region::private(READ_WRITE, Content::Anonymous));
    match tracee.memory().write(layout::STACK_POINTER, &stack.bytes) {
        true => Ok(()),
        false => Err(Error::Host("write the program's memory", io::Error::last_os_error()).into()),
    }
}

/// Points `/proc/self/cmdline`, `environ` and `auxv` at the new stack. Kernels without checkpoint support refuse,
/// and then go on reading the old one.
fn describe_to_kernel(tracee: &mut Tracee, port: &Port, space: &Space, stack: &Built) -> Result<bool> {
    const KEEP_EXECUTABLE: u64 = (u32::MAX as u64) << 32;
    let code = space.regions().find(|(_, region)| region.is_executable() && region.content != Content::Stack);
    let (code_start, code_end) = code.map_or((0, 0), |(range, _)| (range.start.0, range.end.0));
    let (heap, Built { arguments, environment, auxiliary, .. }) = (space.heap.start.0, stack);
    #[rustfmt::skip]
    let map = [
        code_start, code_end, code_end, code_end, heap, heap, layout::STACK_POINTER.0,
        arguments.start.0, arguments.end.0, environment.start.0, environment.end.0,
        auxiliary.start.0, (auxiliary.end - auxiliary.start) | KEEP_EXECUTABLE,
    ];
    let args =
        [libc::PR_SET_MM as u64, libc::PR_SET_MM_MAP as u64, port.stage(&to_bytes(&map)).0, size_of_val(&map) as u64];
    Ok(remote::call(tracee, Call::new(libc::SYS_prctl, &args))? == 0)
}
