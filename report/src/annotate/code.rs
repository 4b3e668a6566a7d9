//! Instructions, decoded from the objects that a profile names.

use super::{Lookup, Unavailable, built};
use callgraph::profile::{Name, Profile};
use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter};
use loader::{Image, Library, LinkAddr};
use std::sync::Arc;

/// Instructions that never ran are shown between two that did, if the gap is at most this many bytes.
const SHOWN_GAP: u64 = 64;

/// A client request: four rotations and an exchange, which count as one instruction.
const CLIENT_REQUEST: (&[u8], usize) = (b"\x48\xc1\xc7\x03\x48\xc1\xc7\x0d\x48\xc1\xc7\x3d\x48\xc1\xc7\x33", 19);

/// One decoded instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// Its link-time address.
    pub address: u64,
    /// Its length in bytes.
    pub length: u64,
    /// It in AT&T syntax.
    pub text: String,
}

/// The code of one object, known to be what ran.
pub struct Code {
    image: Arc<Image>,
}

impl Code {
    /// Opens `object`, if it is still what was profiled.
    pub fn open(profile: &Profile, object: Name, lookup: &Lookup) -> Result<Self, Unavailable> {
        let path = lookup.find(profile.names.text(object))?;
        let image = Library::default().open_path(&path);
        let image = image.map_err(|error| Unavailable::Unreadable(path.clone(), error.to_string()))?;
        let id = image.build_id().map(|id| id.iter().map(|byte| format!("{byte:02x}")).collect::<String>());
        let mut builds = profile.builds.iter().filter(|build| build.object == object).peekable();
        if builds.peek().is_none() {
            lookup.check_date(&path, lookup.written)?;
        }
        for build in builds {
            if build.id != id {
                return Err(Unavailable::Changed(path, "it has another build id".into()));
            }
            if id.is_none() {
                if path.metadata().is_ok_and(|file| file.len() != build.size) {
                    return Err(Unavailable::Changed(path, "it has another size".into()));
                }
                lookup.check_date(&path, built(build).into_iter().chain(lookup.written).min())?;
            }
        }
        Ok(Self { image })
    }

    /// The instruction at `address`, if the object has one there.
    pub fn instruction(&self, address: u64) -> Option<Instruction> {
        let bytes = self.image.bytes_at(LinkAddr(address))?;
        if bytes.starts_with(CLIENT_REQUEST.0) {
            return Some(Instruction { address, length: CLIENT_REQUEST.1 as u64, text: "(client request)".into() });
        }
        let instruction = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
        let (mut formatter, mut text) = (GasFormatter::new(), String::new());
        let options = formatter.options_mut();
        options.set_uppercase_hex(false);
        options.set_branch_leading_zeros(false);
        options.set_rip_relative_addresses(true);
        options.set_first_operand_char_index(7);
        formatter.format(&instruction, &mut text);
        (!instruction.is_invalid()).then_some(Instruction { address, length: instruction.len() as u64, text })
    }

    /// The instructions at `addresses`, which are in order, and those in short gaps between them.
    ///
    /// An address with no instruction is left out: a function also pays for the stubs of other objects.
    pub fn listing(&self, addresses: &[u64]) -> Vec<Instruction> {
        let mut listing: Vec<Instruction> = Vec::new();
        for &address in addresses {
            let mut next = listing.last().map_or(address, |last| last.address.saturating_add(last.length));
            while (1..=SHOWN_GAP).contains(&address.wrapping_sub(next))
                && let Some(idle) = self.instruction(next).filter(|idle| idle.length <= address - next)
            {
                next += idle.length;
                listing.push(idle);
            }
            listing.extend(self.instruction(address));
        }
        listing
    }
}
