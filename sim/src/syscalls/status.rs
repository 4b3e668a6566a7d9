//! What `stat` and its relatives say of a file, in either of the kernel's two layouts.
#![expect(non_upper_case_globals, reason = "the kernel's names")]

use crate::files::Inodes;
use crate::os::memory::Memory;
use crate::os::registers::Call;
use crate::space::FileId;
use events::GuestAddr;
use libc::*;
use schedule::Nanos;

const BLOCK: u64 = 4096;

#[derive(Clone, Copy)]
pub(super) struct FileStatus {
    pub(super) id: FileId,
    pub(super) links: u64,
    pub(super) mode: u32,
    /// Its user and its group.
    pub(super) owner: [u32; 2],
    /// The device that it stands for, if it is one.
    device: u64,
    pub(super) size: u64,
    block_size: u64,
    pub(super) blocks: u64,
    /// Seconds and nanoseconds of its last access, modification and change, and of its birth if that is known.
    pub(super) times: [[u64; 2]; 4],
    has_birth: bool,
}

/// Where a call writes the status, and whether it is a `statx`.
fn place(call: Call) -> Option<(GuestAddr, bool)> {
    match call.number {
        SYS_stat | SYS_lstat | SYS_fstat => Some((call.address(1), false)),
        SYS_newfstatat => Some((call.address(2), false)),
        SYS_statx => Some((call.address(4), true)),
        _ => None,
    }
}

fn halves(word: u64) -> [u32; 2] {
    [word as u32, (word >> 32) as u32]
}

fn pair(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

impl FileStatus {
    pub(super) fn is_asked_by(call: Call) -> bool {
        place(call).is_some()
    }

    /// That of a file or folder of the fixed machine.
    pub(super) fn fixed(id: FileId, is_folder: bool, date: Nanos) -> Self {
        Self {
            id,
            links: 1,
            mode: if is_folder { S_IFDIR | 0o755 } else { S_IFREG | 0o444 },
            owner: [0; 2],
            device: 0,
            size: if is_folder { 0 } else { BLOCK },
            block_size: BLOCK,
            blocks: 0,
            times: [[date.whole(Nanos::SECOND), 0]; 4],
            has_birth: false,
        }
    }

    /// What a call that has succeeded has written.
    pub(super) fn read(memory: &Memory, call: Call) -> Option<Self> {
        let (address, is_extended) = place(call)?;
        let w: [u64; 18] = memory.words(address)?;
        let device = |word| makedev(halves(word)[0], halves(word)[1]);
        Some(if is_extended {
            Self {
                id: FileId { device: device(w[17]), inode: w[4] },
                links: halves(w[2])[0].into(),
                mode: halves(w[3])[1] & 0xffff,
                owner: [halves(w[2])[1], halves(w[3])[0]],
                device: device(w[16]),
                size: w[5],
                block_size: halves(w[0])[1].into(),
                blocks: w[6],
                times: [8, 14, 12, 10].map(|index| [w[index], w[index + 1]]),
                has_birth: halves(w[0])[0] & STATX_BTIME != 0,
            }
        } else {
            Self {
                id: FileId { device: w[0], inode: w[1] },
                links: w[2],
                mode: halves(w[3])[0],
                owner: [halves(w[3])[1], halves(w[4])[0]],
                device: w[5],
                size: w[6],
                block_size: w[7],
                blocks: w[8],
                times: [[w[9], w[10]], [w[11], w[12]], [w[13], w[14]], [0; 2]],
                has_birth: false,
            }
        })
    }

    pub(super) fn write(&self, memory: &Memory, call: Call) -> bool {
        let Some((address, is_extended)) = place(call) else { return false };
        let Self { id, links, mode, owner: [user, group], device, size, block_size, blocks, times, has_birth } = *self;
        let [accessed, modified, changed, born] = times;
        let words = if is_extended {
            let mask = STATX_BASIC_STATS | if has_birth { STATX_BTIME } else { 0 };
            let head = [pair(mask, block_size as u32), 0, pair(links as u32, user), pair(group, mode)];
            let devices = [device, id.device].map(|device| pair(major(device), minor(device)));
            [&head[..], &[id.inode, size, blocks, 0], &accessed, &born, &changed, &modified, &devices, &[0; 14]]
                .concat()
        } else {
            let head = [id.device, id.inode, links, pair(mode, user), group.into(), device, size, block_size, blocks];
            [&head[..], &accessed, &modified, &changed, &[0; 3]].concat()
        };
        memory.write_words(address, &words)
    }

    /// Takes out what follows from how the host stores the file. The times of files stay, since caches depend on them.
    pub(super) fn make_hermetic(&mut self, inodes: &mut Inodes, date: Nanos) {
        self.id = inodes.translate(self.id, self.links > 0);
        // A first run changes the time of access just by reading the file.
        self.times[0] = self.times[1];
        match self.mode & S_IFMT {
            S_IFDIR => (self.size, self.links, self.block_size) = (BLOCK, self.links.min(1), BLOCK),
            S_IFREG | S_IFLNK => self.block_size = BLOCK,
            _ => self.times = [[date.whole(Nanos::SECOND), 0]; 4],
        }
        self.blocks = self.size.div_ceil(BLOCK) * (BLOCK / 512);
    }
}

/// Gives the `statfs` at `address` the size of one tebibyte, half of it free.
pub(super) fn fix_free_space(memory: &Memory, address: GuestAddr) {
    const BLOCKS: u64 = (1 << 40) / BLOCK;
    let Some([kind, _, blocks, _, _, _, _, _, name_length, _]) = memory.words(address) else { return };
    // File systems such as `/proc` have no blocks.
    let all = if blocks == 0 { 0 } else { BLOCKS };
    memory.write_words(address, &[kind, BLOCK, all, all / 2, all / 2, all / 4, all / 8, 0, name_length, BLOCK]);
}
