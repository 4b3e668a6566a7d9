//! Formats the text of `VALGRIND_PRINTF` from the program's memory.

use events::{GuestAddr, GuestMemory};
use std::iter::Peekable;
use std::str::Chars;

/// No string, field or whole text is longer.
const LONGEST: usize = 1 << 16;
/// Where integer and floating-point registers end in the area that a variadic function saves.
const INTEGERS_END: u64 = 48;
const FLOATS_END: u64 = 176;

/// The C string at `address`, as far as it can be read.
pub fn read_string(memory: &dyn GuestMemory, address: GuestAddr) -> String {
    let (mut bytes, mut chunk) = (Vec::new(), [0; 256]);
    while bytes.len() < LONGEST {
        let length = memory.read(address + bytes.len() as u64, &mut chunk);
        let text = chunk[..length].split(|&byte| byte == 0).next().unwrap_or_default();
        bytes.extend_from_slice(text);
        if text.len() < chunk.len() {
            break;
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A `va_list` of the x86-64 System V ABI.
struct Arguments<'a> {
    memory: &'a dyn GuestMemory,
    integer_offset: u64,
    float_offset: u64,
    overflow: GuestAddr,
    registers: GuestAddr,
}

impl<'a> Arguments<'a> {
    fn at(memory: &'a dyn GuestMemory, list: GuestAddr) -> Self {
        let [offsets, overflow, registers] = [0, 8, 16].map(|offset| read_word(memory, list + offset));
        let (integer_offset, float_offset) = (offsets & u64::from(u32::MAX), offsets >> 32);
        Self { memory, integer_offset, float_offset, overflow: GuestAddr(overflow), registers: GuestAddr(registers) }
    }

    fn next(&mut self, is_float: bool) -> u64 {
        let (offset, end, size) = if is_float {
            (&mut self.float_offset, FLOATS_END, 16)
        } else {
            (&mut self.integer_offset, INTEGERS_END, 8)
        };
        let address = if *offset < end {
            self.registers + std::mem::replace(offset, *offset + size)
        } else {
            self.overflow = self.overflow + 8;
            self.overflow - 8
        };
        read_word(self.memory, address)
    }
}

fn read_word(memory: &dyn GuestMemory, address: GuestAddr) -> u64 {
    let mut bytes = [0; 8];
    memory.read(address, &mut bytes);
    u64::from_le_bytes(bytes)
}

/// Formats the string at `format` with the `va_list` at `list`. An unknown conversion is shown as it is.
pub fn format(memory: &dyn GuestMemory, format: GuestAddr, list: GuestAddr) -> String {
    let (format, mut arguments) = (read_string(memory, format), Arguments::at(memory, list));
    let (mut chars, mut text) = (format.chars().peekable(), String::new());
    while let Some(c) = chars.next().filter(|_| text.len() < LONGEST) {
        match c {
            '%' => text += &convert(&mut chars, &mut arguments),
            _ => text.push(c),
        }
    }
    text
}

fn convert(chars: &mut Peekable<Chars>, arguments: &mut Arguments) -> String {
    let flags: String = std::iter::from_fn(|| chars.next_if(|&c| "-0+ #'".contains(c))).collect();
    let width = number(chars, arguments);
    let precision = chars.next_if_eq(&'.').and_then(|_| usize::try_from(number(chars, arguments)).ok());
    let size: String = std::iter::from_fn(|| chars.next_if(|&c| "hlzjtq".contains(c))).collect();
    let unused_bits = match size.as_str() {
        "hh" => 56,
        "h" => 48,
        "" => 32,
        _ => 0,
    };
    let mut integer = || arguments.next(false) << unused_bits;
    let digits = precision.unwrap_or(1);
    let sign = |is_negative| {
        if is_negative { "-" } else { ["+", " "].into_iter().find(|it| flags.contains(it)).unwrap_or("") }
    };
    let radix = |prefix| if flags.contains('#') { prefix } else { "" };
    let (prefix, body) = match chars.next() {
        Some('d' | 'i') => {
            let value = integer() as i64 >> unused_bits;
            (sign(value < 0), format!("{:0digits$}", value.unsigned_abs()))
        }
        Some('u') => ("", format!("{:0digits$}", integer() >> unused_bits)),
        Some('x') => (radix("0x"), format!("{:0digits$x}", integer() >> unused_bits)),
        Some('X') => (radix("0X"), format!("{:0digits$X}", integer() >> unused_bits)),
        Some('o') => (radix("0"), format!("{:0digits$o}", integer() >> unused_bits)),
        Some('p') => ("0x", format!("{:X}", arguments.next(false))),
        Some('c') => ("", char::from(arguments.next(false) as u8).to_string()),
        Some('s') => match arguments.next(false) {
            0 => ("", "(null)".to_owned()),
            at => {
                ("", read_string(arguments.memory, GuestAddr(at)).chars().take(precision.unwrap_or(LONGEST)).collect())
            }
        },
        Some('f' | 'F' | 'g' | 'e') => {
            let value = f64::from_bits(arguments.next(true));
            (sign(value < 0.0), format!("{:.*}", precision.unwrap_or(6), value.abs()))
        }
        Some('%') => return "%".to_owned(),
        other => return format!("%{}", String::from_iter(other)),
    };
    let padding = (width.unsigned_abs() as usize).saturating_sub(prefix.len() + body.chars().count());
    match (flags.contains('-') || width < 0, flags.contains('0')) {
        (true, _) => format!("{prefix}{body}{}", " ".repeat(padding)),
        (false, true) => format!("{prefix}{}{body}", "0".repeat(padding)),
        (false, false) => format!("{}{prefix}{body}", " ".repeat(padding)),
    }
}

/// A width or precision: digits, or `*` for the next argument.
fn number(chars: &mut Peekable<Chars>, arguments: &mut Arguments) -> i16 {
    if chars.next_if_eq(&'*').is_some() {
        return (arguments.next(false) as i32).clamp(-i32::from(i16::MAX), i16::MAX.into()) as i16;
    }
    let digits = std::iter::from_fn(|| chars.next_if(char::is_ascii_digit)?.to_digit(10));
    digits.fold(0, |number: i16, digit| number.saturating_mul(10).saturating_add(digit as i16))
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Bytes(Vec<u8>);

    impl GuestMemory for Bytes {
        fn read(&self, address: GuestAddr, buffer: &mut [u8]) -> usize {
            let rest = self.0.get(address.0 as usize..).unwrap_or_default();
            let length = rest.len().min(buffer.len());
            buffer[..length].copy_from_slice(&rest[..length]);
            length
        }

        fn write(&self, _: GuestAddr, _: &[u8]) -> bool {
            false
        }
    }

    /// A list at 0 whose first two integers and first float are in registers, "text" at 512, and the format at 600.
    fn formatted(text: &str, integers: &[u64], float: f64) -> String {
        let mut memory = vec![0; 600];
        let mut put = |at: usize, word: u64| memory[at..at + 8].copy_from_slice(&word.to_le_bytes());
        [(0, 32 | 48 << 32), (8, 300), (16, 100), (148, float.to_bits())]
            .into_iter()
            .for_each(|(at, word)| put(at, word));
        [132, 140].into_iter().chain((300..).step_by(8)).zip(integers).for_each(|(at, &word)| put(at, word));
        memory[512..516].copy_from_slice(b"text");
        memory.extend(text.bytes());
        format(&Bytes(memory), GuestAddr(600), GuestAddr(0))
    }

    #[test]
    fn formats_as_c_does() {
        let integers = [u32::MAX.into(), u64::MAX, 255, 512, 512, 7, 3, 65];
        let text = formatted("%d %lu %#06x [%-6s] %.2s %*d %c %.1f 100%%", &integers, -2.25);
        assert_eq!(text, "-1 18446744073709551615 0x00ff [text  ] te       3 A -2.2 100%");
    }

    #[test]
    fn survives_nonsense() {
        assert_eq!(formatted("%s|%s|%n|%", &[0, 1 << 40], 0.0), "(null)||%n|%");
        assert!(formatted(&"%999999999d".repeat(100), &[], 0.0).len() < 2 * LONGEST);
    }
}
