//! The stack that a program starts with: arguments, environment and auxiliary vector.

use super::layout::{STACK_END, STACK_POINTER, STRINGS_ALIGNMENT};
use crate::os::memory::to_bytes;
use events::GuestAddr;
use std::ffi::OsString;
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;

/// What the kernel put there.
pub(crate) struct Start {
    arguments: Vec<Vec<u8>>,
    environment: Vec<Vec<u8>>,
    auxiliary: Vec<[u64; 2]>,
    /// The name that was passed to `execve`.
    pub(crate) file_name: Vec<u8>,
}

/// A stack, ready to be written at [`STACK_POINTER`].
pub(crate) struct Built {
    pub(crate) bytes: Vec<u8>,
    pub(crate) arguments: Range<GuestAddr>,
    pub(crate) environment: Range<GuestAddr>,
    pub(crate) auxiliary: Range<GuestAddr>,
}

impl Built {
    pub(crate) fn auxiliary_bytes(&self) -> &[u8] {
        &self.bytes[(self.auxiliary.start - STACK_POINTER) as usize..(self.auxiliary.end - STACK_POINTER) as usize]
    }
}

impl Start {
    /// Reads the bytes from the stack pointer, `base`, to the end of the stack.
    pub(crate) fn parse(bytes: &[u8], base: GuestAddr) -> Option<Self> {
        let text = |address: u64| {
            let rest = bytes.get((GuestAddr(address) - base) as usize..)?;
            Some(rest[..rest.iter().position(|&byte| byte == 0)?].to_vec())
        };
        let mut words = bytes.as_chunks().0.iter().skip(1).map(|&word| u64::from_le_bytes(word));
        let mut texts = || words.by_ref().take_while(|&pointer| pointer != 0).map(text).collect::<Option<Vec<_>>>();
        let (arguments, environment) = (texts()?, texts()?);
        let pairs = std::iter::from_fn(|| Some([words.next()?, words.next()?]));
        let auxiliary: Vec<_> = pairs.take_while(|&[key, _]| key != libc::AT_NULL).collect();
        let file_name = text(auxiliary.iter().find(|[key, _]| *key == libc::AT_EXECFN)?[1])?;
        Some(Self { arguments, environment, auxiliary, file_name })
    }

    pub(crate) fn command(&self) -> Vec<OsString> {
        self.arguments.iter().cloned().map(OsString::from_vec).collect()
    }

    pub(crate) fn auxiliary(&self, key: u64) -> u64 {
        self.auxiliary.iter().find(|pair| pair[0] == key).map_or(0, |pair| pair[1])
    }

    /// Lays the stack out anew. The auxiliary vector has the same keys on every kernel: `values`, those that
    /// describe the program and its user, and the strings.
    pub(crate) fn build(&self, values: &[[u64; 2]], random: &[u8]) -> Built {
        use libc::*;
        const KEPT: [u64; 10] =
            [AT_PAGESZ, AT_CLKTCK, AT_PHENT, AT_PHNUM, AT_FLAGS, AT_UID, AT_EUID, AT_GID, AT_EGID, AT_SECURE];
        let table_words = 3 + self.arguments.len() + self.environment.len() + 2 * (values.len() + KEPT.len() + 4);
        let strings_at = STACK_END + (table_words as u64 * 8).next_multiple_of(STRINGS_ALIGNMENT);
        let mut strings = Vec::<u8>::new();
        let mut add = |text: &[u8]| {
            let address = strings_at + strings.len() as u64;
            strings.extend(text.iter().chain(&[0]));
            address.0
        };
        let (random, platform) = (add(random), add(b"x86_64"));
        let arguments: Vec<_> = self.arguments.iter().map(|text| add(text)).collect();
        let environment: Vec<_> = self.environment.iter().map(|text| add(text)).collect();
        let file_name = add(&self.file_name);

        let mut table = vec![arguments.len() as u64];
        table.extend(arguments.iter().chain(&[0]).chain(&environment).chain(&[0]));
        let auxiliary_at = STACK_POINTER + table.len() as u64 * 8;
        table.extend(values.as_flattened());
        table.extend(KEPT.into_iter().flat_map(|key| [key, self.auxiliary(key)]));
        table.extend([AT_RANDOM, random, AT_EXECFN, file_name, AT_PLATFORM, platform, AT_NULL, 0]);

        let mut bytes = to_bytes(&table);
        bytes.resize((strings_at - STACK_POINTER) as usize, 0);
        bytes.extend(strings);
        let environment = GuestAddr(*environment.first().unwrap_or(&file_name))..GuestAddr(file_name);
        let arguments = arguments.first().map_or(environment.start, |&first| GuestAddr(first))..environment.start;
        Built { bytes, arguments, environment, auxiliary: auxiliary_at..STACK_POINTER + table.len() as u64 * 8 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_built_stack_reads_back_and_the_environment_moves_no_argument() {
        let start = |environment| Start {
            arguments: vec![b"prog".to_vec(), Vec::new()],
            environment,
            auxiliary: vec![[libc::AT_UID, 7]],
            file_name: b"./prog".to_vec(),
        };
        let (small, large) = (start(Vec::new()), start(vec![b"A=b".to_vec(); 300]));
        let built = large.build(&[[libc::AT_ENTRY, 9]], &[1; 16]);
        let read = Start::parse(&built.bytes, STACK_POINTER).unwrap();
        assert_eq!(
            (&read.arguments, &read.environment, &read.file_name),
            (&large.arguments, &large.environment, &large.file_name)
        );
        assert_eq!([libc::AT_UID, libc::AT_ENTRY].map(|key| read.auxiliary(key)), [7, 9]);
        assert_eq!(small.build(&[], &[1; 16]).arguments, built.arguments);
    }
}
