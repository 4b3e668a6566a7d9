//! Function bounds from `.eh_frame`, which stripping leaves in place.

use crate::LinkAddr;
use crate::elf::ElfFile;
use gimli::{
    BaseAddresses, CallFrameInstruction, CieOrFde, CommonInformationEntry, EhFrame, EhFrameHdr, EndianSlice,
    FrameDescriptionEntry, LittleEndian, UnwindSection,
};
use object::elf::PT_GNU_EH_FRAME;
use std::ops::Range;

type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// The code that one unwind entry describes.
pub(crate) struct Described {
    pub(crate) addresses: Range<LinkAddr>,
    /// Whether it begins inside a frame, as the `.cold` part of a function does.
    pub(crate) fragment: bool,
}

/// The described code whose first address is `wanted`, up to any damage.
pub(crate) fn described(elf: &ElfFile, wanted: impl Fn(LinkAddr) -> bool) -> Vec<Described> {
    let Some((address, bytes)) = locate(elf) else { return Vec::new() };
    let section = EhFrame::new(bytes, LittleEndian);
    let bases = BaseAddresses::default().set_eh_frame(address.0);
    let mut entries = section.entries(&bases);
    let mut last_common: Option<CommonInformationEntry<Slice<'_>>> = None;
    let mut found = Vec::new();
    while let Ok(Some(entry)) = entries.next() {
        let CieOrFde::Fde(partial) = entry else { continue };
        let parsed = partial.parse(|section, bases, offset| match &last_common {
            Some(common) if common.offset() == offset.0 => Ok(common.clone()),
            _ => Ok(last_common.insert(section.cie_from_offset(bases, offset)?).clone()),
        });
        let Ok(entry) = parsed else { continue };
        // A signal trampoline's entry starts one byte before its code.
        let start = LinkAddr(entry.initial_address().wrapping_add(entry.is_signal_trampoline().into()));
        let addresses = start..LinkAddr(entry.end_address());
        if !addresses.is_empty() && wanted(start) {
            found.push(Described { addresses, fragment: begins_inside_frame(&entry, &section, &bases) });
        }
    }
    found
}

fn locate(elf: &ElfFile) -> Option<(LinkAddr, &[u8])> {
    if let Some(Range { start, end }) = elf.section(".eh_frame").map(|section| section.addresses.clone()) {
        return Some((start, elf.loaded_from(start)?.get(..(end.0 - start.0) as usize)?));
    }
    let index = elf.segments.iter().find(|segment| segment.kind == PT_GNU_EH_FRAME)?.address.0;
    let bases = BaseAddresses::default().set_eh_frame_hdr(index);
    let header = EhFrameHdr::new(elf.loaded_from(LinkAddr(index))?, LittleEndian).parse(&bases, 8).ok()?;
    let start = LinkAddr(header.eh_frame_ptr().direct().ok()?);
    Some((start, elf.loaded_from(start)?))
}

/// A called function starts with only its return address on the stack, so it has no frame to define yet.
fn begins_inside_frame<'a>(
    entry: &FrameDescriptionEntry<Slice<'a>>,
    section: &EhFrame<Slice<'a>>,
    bases: &BaseAddresses,
) -> bool {
    use CallFrameInstruction::{AdvanceLoc, DefCfa, DefCfaOffset, DefCfaRegister};
    let mut instructions = entry.instructions(section, bases);
    while let Ok(Some(instruction)) = instructions.next() {
        match instruction {
            AdvanceLoc { .. } => break,
            DefCfa { offset, .. } | DefCfaOffset { offset } if offset > 8 => return true,
            DefCfaRegister { .. } => return true,
            _ => {}
        }
    }
    false
}
