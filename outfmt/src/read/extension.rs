//! Reads the lines that [`crate::extension`] describes.

use super::error::Problem;
use super::fields::Fields;
use super::header::MAX_EVENTS;
use super::memory::MemoryLines;
use crate::builder::Builder;
use crate::extension::{DATA_KINDS, data_kind_name};
use callgraph::extras::{InlineSite, LineHash};
use callgraph::profile::{Build, Costs, DataCost, FunctionIndex, Sample, StackIndex, StackNode, Timeline};

/// The functions that a part's extension lines have listed.
#[derive(Default)]
pub struct Extensions {
    functions: Vec<FunctionIndex>,
    memory: MemoryLines,
}

impl Extensions {
    /// Takes in what follows the prefix of a line, in a part with `events` events.
    pub fn line(&mut self, line: &[u8], builder: &mut Builder, events: usize) -> Result<(), Problem> {
        let text = String::from_utf8_lossy(line);
        let mut texts = text.split('\t');
        let head = texts.next().unwrap_or_default();
        let (keyword, numbers) = head.split_once(' ').unwrap_or((head, ""));
        let mut fields = Fields::new(numbers.as_bytes());
        let mut text = || texts.next().ok_or_else(|| Problem::expected("a name after a tab", line));
        let profile = &mut builder.profile;
        match keyword {
            "build" => {
                let (size, modified) = (fields.number()?, fields.number()?.cast_signed());
                let id = Some(text()?).filter(|id| !id.is_empty()).map(String::from);
                profile.builds.push(Build { object: profile.names.intern(text()?), id, size, modified });
            }
            "function" => {
                let [object, file, name] = [text()?, text()?, text()?].map(|text| profile.names.intern(text));
                self.functions.push(builder.function(object, file, name));
            }
            "stack" => {
                let parent = fields.number()?.checked_sub(1);
                if parent.is_some_and(|parent| parent >= profile.stacks.len() as u64) {
                    return Err(Problem::expected("the number of an earlier stack", line));
                }
                let (parent, function) = (parent.map(|parent| StackIndex(parent as u32)), self.function(&mut fields)?);
                profile.stacks.push(StackNode { parent, function, costs: costs(fields, events)? });
            }
            "timeline" => profile.timeline = Some(Timeline { interval: fields.number()?, samples: Vec::new() }),
            "sample" => {
                let timeline = profile.timeline.as_mut().ok_or_else(|| Problem::expected("`timeline` first", line))?;
                let (end, function) = (fields.number()?, self.function(&mut fields)?);
                timeline.samples.push(Sample { end, function, costs: costs(fields, events)? });
            }
            "data" => {
                let (bytes, blocks, kind) = (fields.number()?, fields.number()?, text()?);
                let kind = DATA_KINDS.into_iter().find(|&known| data_kind_name(known) == kind);
                let kind = kind.ok_or_else(|| Problem::expected("a kind of data", line))?;
                profile.data.push(DataCost {
                    kind,
                    name: text()?.into(),
                    bytes,
                    blocks,
                    costs: costs(fields, events)?,
                });
            }
            "lines" => {
                let file = profile.names.intern(text()?);
                let hashes = profile.extras_mut().line_hashes.entry(file).or_default();
                while !fields.is_empty() {
                    hashes.insert(fields.number()? as u32, LineHash(fields.number()? as u32));
                }
            }
            "inlined" => {
                let [object, file, function] = [text()?, text()?, text()?].map(|text| profile.names.intern(text));
                let (site, mut address) = (InlineSite { file, line: fields.number()? as u32, function }, 0u64);
                while !fields.is_empty() {
                    address = address.wrapping_add(fields.number()?);
                    profile.extras_mut().inlined_at.insert((object, address), site);
                }
            }
            _ => self.memory.line(keyword, fields, text, profile)?,
        }
        Ok(())
    }

    fn function(&self, fields: &mut Fields) -> Result<FunctionIndex, Problem> {
        let number = fields.number()?;
        self.functions.get((number as usize).wrapping_sub(1)).copied().ok_or(Problem::UndefinedId(number))
    }
}

fn costs(mut fields: Fields, events: usize) -> Result<Costs, Problem> {
    Ok(Costs::from_slice(fields.counts(&mut [0; MAX_EVENTS][..events], None)?))
}
