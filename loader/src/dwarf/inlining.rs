//! Which functions were inlined where.

use super::split::SplitUnits;
use super::{Dwarf, Reader};
use crate::{LinkAddr, demangle};
use addr2line::{LookupContinuation, LookupResult};
use gimli::{AttributeValue, DebuggingInformationEntry, Reader as _, Unit, UnitOffset};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::sync::Arc;

/// A call that the compiler replaced by the callee's body.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InlinedCall {
    /// The callee, demangled.
    pub function: Arc<str>,
    /// The source file of the call, if known.
    pub call_file: Option<Arc<str>>,
    /// The line of the call, or 0.
    pub call_line: u32,
    /// The source file of the callee's code at the address asked about, if known.
    pub file: Option<Arc<str>>,
}

pub(super) struct Inlining {
    context: addr2line::Context<Reader>,
    pub(super) split: SplitUnits,
    /// Demangled names, by mangled name.
    names: FxHashMap<Box<[u8]>, Arc<str>>,
}

impl Inlining {
    pub(super) fn new(dwarf: &Arc<Dwarf>, split: SplitUnits) -> gimli::Result<Self> {
        Ok(Self { context: addr2line::Context::from_arc_dwarf(dwarf.clone())?, split, names: FxHashMap::default() })
    }

    /// Outermost first.
    pub(super) fn calls(&mut self, address: LinkAddr) -> gimli::Result<Vec<InlinedCall>> {
        let mut lookup = self.context.find_frames(address.0);
        let mut frames = loop {
            lookup = match lookup {
                LookupResult::Output(frames) => break frames?,
                LookupResult::Load { load, continuation } => continuation.resume(self.split.load(&load)),
            };
        };
        let mut calls = Vec::new();
        let Some(mut callee) = frames.next()? else { return Ok(calls) };
        while let Some(caller) = frames.next()? {
            let mangled = callee.function.as_ref().map_or(&b"???"[..], |function| function.name.bytes());
            let function = match self.names.get(mangled) {
                Some(name) => name.clone(),
                None => self.names.entry(mangled.into()).or_insert(demangle(mangled).into()).clone(),
            };
            let file = |frame: &addr2line::Frame<'_, Reader>| frame.location.as_ref()?.file.map(Arc::from);
            let call_line = caller.location.as_ref().and_then(|location| location.line).unwrap_or(0);
            calls.push(InlinedCall { function, call_file: file(&caller), call_line, file: file(&callee) });
            callee = caller;
        }
        calls.reverse();
        Ok(calls)
    }
}

/// The demangled names of all functions that have an inlined copy, sorted.
pub(super) fn names(dwarf: &Dwarf) -> gimli::Result<Vec<String>> {
    let mut mangled = BTreeSet::new();
    for dwarf in [Some(dwarf), dwarf.sup()].into_iter().flatten() {
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            let unit = dwarf.unit(header)?;
            for offset in abstract_functions(&unit)? {
                mangled.extend(name(dwarf, &unit, unit.entry(offset)?).map(|name| name.bytes().to_vec()));
            }
        }
    }
    let names: BTreeSet<String> = mangled.iter().map(|name| demangle(name)).collect();
    Ok(names.into_iter().collect())
}

/// The entries that inlined copies refer to, which carry `DW_AT_inline`.
fn abstract_functions(unit: &Unit<Reader>) -> gimli::Result<Vec<UnitOffset>> {
    let mut found = Vec::new();
    let mut entries = unit.entries_raw(None)?;
    while !entries.is_empty() {
        let offset = entries.next_offset();
        let Some(shape) = entries.read_abbreviation()? else { continue };
        let attributes = shape.attributes();
        if shape.tag() == gimli::DW_TAG_subprogram && attributes.iter().any(|it| it.name() == gimli::DW_AT_inline) {
            found.push(offset);
        }
        entries.skip_attributes(attributes)?;
    }
    Ok(found)
}

/// The linkage name of a definition or of its declaration, or else the plain name.
fn name(dwarf: &Dwarf, unit: &Unit<Reader>, definition: DebuggingInformationEntry<Reader>) -> Option<Reader> {
    let declaration = match definition.attr_value(gimli::DW_AT_specification) {
        Some(AttributeValue::UnitRef(offset)) => unit.entry(offset).ok(),
        _ => None,
    };
    let value = [gimli::DW_AT_linkage_name, gimli::DW_AT_MIPS_linkage_name, gimli::DW_AT_name]
        .into_iter()
        .find_map(|key| definition.attr_value(key).or_else(|| declaration.as_ref()?.attr_value(key)))?;
    dwarf.attr_string(unit, value).ok().filter(|name| !name.is_empty())
}
