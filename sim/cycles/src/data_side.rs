//! The pass over the data: which line, or which recent store, each load waits for.

use crate::batch::{Batch, Run};
use crate::first_level::{FirstLevel, Found, Way};
use crate::incident::{DataIncident, Incident};
use crate::op::{Op, STORES, line_value, store_value};
use crate::parameters::{FAILED_FORWARDING, L1, LINE, LOAD_PORTS, STORE_BUFFER, WIDTH};
use crate::path::{Access, MOST_OPS, Paths};
use crate::time::slots;
use cachemodel::Address;

const ADDRESSES: usize = 4096;

#[derive(Clone, Debug)]
pub struct DataSide {
    cache: FirstLevel<{ L1.0 }, { L1.1 }>,
    uses: u64,
    /// By a hash of the address: the newest store there, as the low half of that address above the store's number.
    newest: [u64; ADDRESSES],
    /// Of the latest stores: see [`Access::last_byte`].
    last_bytes: [u8; STORES],
    /// The number of the newest store.
    stores: u32,
}

impl Default for DataSide {
    fn default() -> Self {
        Self {
            cache: FirstLevel::default(),
            uses: 0,
            newest: [u64::MAX; ADDRESSES],
            last_bytes: [0; STORES],
            stores: 0,
        }
    }
}

impl DataSide {
    /// Each of `words` is a low and a high half.
    #[inline(always)]
    pub fn pass(&mut self, Batch { runs, ops, data: incidents, .. }: &mut Batch, paths: &Paths, words: &[[u32; 2]]) {
        let (mut uses, mut stores) = (self.uses, self.stores);
        for run in &*runs {
            let Some(ops) = ops[run.first_op as usize..].first_chunk_mut::<MOST_OPS>() else { break };
            let mut words = words[run.first_word.into()..].iter();
            for access in paths.accesses(&run.steps) {
                let Some(&[low, high]) = words.next() else { break };
                let (address, op) = (u64::from(high) << 32 | u64::from(low), usize::from(access.op) % MOST_OPS);
                let (line, last_line) = (address / LINE, address.wrapping_add(access.last_byte.into()) / LINE);
                uses += 1;
                let mut way_for = |reads| match self.cache.hit(line, last_line, reads, uses) {
                    Some(way) => way,
                    None => self.note_lines(Address(address), access, (uses, &mut ops[op]), (run, incidents)),
                };
                if access.is_store {
                    way_for(false);
                    self.store(address, access, &mut ops[op], &mut stores);
                    continue;
                }
                ops[op].third_input = line_value(way_for(true));
                let newest = *self.newest(address);
                if (address << 32 | u64::from(stores)).wrapping_sub(newest) < STORE_BUFFER.into() {
                    ops[op].third_input = store_value(newest as u32).into();
                    if self.last_bytes[newest as usize % STORES] < access.last_byte {
                        std::hint::cold_path();
                        ops[op].latency += slots(FAILED_FORWARDING) as u8;
                    }
                }
                if access.to_store != 0 {
                    self.store(address, access, &mut ops[(op + usize::from(access.to_store)) % MOST_OPS], &mut stores);
                }
            }
        }
        (self.uses, self.stores) = (uses, stores);
    }

    #[inline(always)]
    fn newest(&mut self, address: u64) -> &mut u64 {
        // No two addresses in a page meet, so few dependencies come and go with the layout.
        &mut self.newest[(address ^ (address / ADDRESSES as u64)) as usize % ADDRESSES]
    }

    #[inline(always)]
    fn store(&mut self, address: u64, access: &Access, op: &mut Op, stores: &mut u32) {
        *stores = stores.wrapping_add(1);
        *self.newest(address) = address << 32 | u64::from(*stores);
        (self.last_bytes[*stores as usize % STORES], op.first_output) = (access.last_byte, store_value(*stores));
    }

    /// Takes any access, and returns where its first line is.
    #[cold]
    #[inline(never)]
    fn note_lines(
        &mut self,
        address: Address,
        access: &Access,
        (uses, op): (u64, &mut Op),
        (run, incidents): (&Run, &mut Vec<Incident<DataIncident>>),
    ) -> Way {
        let mut touch = |address| {
            self.uses = uses - 1;
            let (way, incident) = self.touch(address, access.is_store, access.label);
            if let Some(incident) = incident {
                incidents.push(run.incident(access.op, access.instruction, incident));
            }
            way
        };
        let (way, last) = (touch(address), Address(address.0.wrapping_add(access.last_byte.into())));
        if last.0 / LINE != address.0 / LINE {
            // It takes a port once more.
            op.micro_ops += (WIDTH / LOAD_PORTS) as u8;
            touch(last);
        }
        way
    }

    /// Where the line is, and the incident unless it is there.
    #[inline(always)]
    pub fn touch(&mut self, address: Address, is_store: bool, label: u8) -> (Way, Option<DataIncident>) {
        self.uses += 1;
        let line = address.0 / LINE;
        let (way, found) = match self.cache.hit(line, line, !is_store, self.uses) {
            Some(way) => (way, Found::Present),
            None => self.cache.touch(line, !is_store, self.uses),
        };
        let is_absent = found == Found::Absent;
        (way, (found != Found::Present).then_some(DataIncident { address, way, is_absent, is_store, label }))
    }
}
