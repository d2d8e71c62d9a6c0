//! Typed 32-bit ids, and short lists that share one pool.

use std::ops::Range;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// An instruction of a module. Ids are never reused.
    InstId;
    /// A computation of a module. Ids are never reused.
    CompId;
    /// A shape interned in a module. Equal shapes have equal ids.
    ShapeId;
}

/// A run of items in one of a module's pools, or of bytes in its text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    start: u32,
    len: u32,
}

impl Span {
    pub(crate) const fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, len: (end - start) as u32 }
    }

    pub const fn start(self) -> usize {
        self.start as usize
    }

    pub const fn len(self) -> usize {
        self.len as usize
    }

    pub const fn is_empty(self) -> bool {
        self.len == 0
    }

    pub const fn range(self) -> Range<usize> {
        self.start()..self.start() + self.len()
    }

    /// Copies `items` to the end of `pool`.
    pub(crate) fn append<T: Copy>(pool: &mut Vec<T>, items: &[T]) -> Self {
        let start = pool.len();
        pool.extend_from_slice(items);
        Self::new(start, pool.len())
    }
}
