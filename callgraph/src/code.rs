//! What the call graph needs to know about the program's code.

use smallvec::SmallVec;

/// An instruction, wherever its object is loaded: the object's number and an address of 48 bits within it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place(u64);

impl Place {
    const ADDRESS_BITS: u32 = 48;
    const ADDRESS_MASK: u64 = (1 << Self::ADDRESS_BITS) - 1;

    /// The place at `address` in an object.
    #[inline]
    pub fn new(object: u16, address: u64) -> Self {
        Self(u64::from(object) << Self::ADDRESS_BITS | address & Self::ADDRESS_MASK)
    }

    /// The number of its object.
    #[inline]
    pub fn object(self) -> u16 {
        (self.0 >> Self::ADDRESS_BITS) as u16
    }

    /// Its address in that object.
    #[inline]
    pub fn address(self) -> u64 {
        self.0 & Self::ADDRESS_MASK
    }

    /// The place `bytes` further on in the same object.
    #[inline]
    #[must_use]
    pub fn offset(self, bytes: i32) -> Self {
        Self::new(self.object(), self.0.wrapping_add_signed(bytes.into()))
    }
}

/// A function. The numbers are small, since they index tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(pub u32);

impl FunctionId {
    /// Its place in a table.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A symbol, or all the unnamed code of one kind in one object. No jump within a home opens a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Home(pub u32);

/// Answers questions about code. An answer never changes.
pub trait Code {
    /// The function that a call to `target` enters.
    fn function(&mut self, target: Place) -> FunctionId;

    /// How a function is treated.
    fn rules(&self, function: FunctionId) -> &Rules;

    /// The home of an instruction.
    fn home(&mut self, place: Place) -> Home;

    /// Whether a function begins at `place`.
    fn is_entry(&mut self, place: Place) -> bool;

    /// Whether a jump is a tail call, if it leaves the open calls alone.
    fn is_tail_call(&mut self, from: Place, to: Place) -> bool;
}

/// How one function is treated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rules {
    /// Whether it is folded into its call sites.
    pub skipped: bool,
    /// Whether it binds a symbol and then jumps to it, which makes the two siblings.
    pub resolver: bool,
    /// How many depths of recursion are kept apart, at least 1.
    pub recursions: u16,
    /// What entering and leaving it does.
    pub triggers: SmallVec<[Trigger; 1]>,
}

impl Default for Rules {
    fn default() -> Self {
        Self { skipped: false, resolver: false, recursions: 2, triggers: SmallVec::new() }
    }
}

/// An action for the outermost activation of a group of functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Trigger {
    /// What happens.
    pub action: Action,
    /// Functions with the same action and group count as one.
    pub group: u32,
}

/// What a trigger does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// [Fires](crate::Fired) on entry.
    ZeroBefore,
    /// Fires on entry.
    DumpBefore,
    /// Fires on exit.
    DumpAfter,
    /// Fires on both.
    Watch,
    /// Flips collection on both.
    Toggle,
    /// Allows collection in between.
    CollectIn,
}
