//! Ranges of whole numbers of any size.

use std::ops::{AddAssign, Mul};

use dashu_int::UBig;
use dashu_int::ops::BitTest;

/// Numbers stop growing here, so that deep nests cannot make arithmetic slow. The range then has no top.
const MAX_BITS: usize = 8192;

/// A true range, unless it rests on a trip count that was only noted in the dump, or omits some work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Amount {
    pub lower: UBig,
    pub upper: Option<UBig>,
    /// False if it rests on such a trip count.
    pub proved: bool,
    pub omits_work: bool,
}

impl Default for Amount {
    fn default() -> Self {
        Self::exactly(0)
    }
}

impl Amount {
    pub const UNKNOWN: Self = Self { lower: UBig::ZERO, upper: None, proved: true, omits_work: false };

    pub fn exactly(value: u128) -> Self {
        Self::between(value, Some(value))
    }

    pub fn between(lower: u128, upper: Option<u128>) -> Self {
        Self { lower: lower.into(), upper: upper.map(UBig::from), proved: true, omits_work: false }
    }

    /// What users know as `proved`.
    pub fn is_certain(&self) -> bool {
        self.proved && !self.omits_work
    }

    /// Whether it is certain to be 0.
    pub fn is_zero(&self) -> bool {
        self.is_certain() && self.has_zero_top()
    }

    pub(super) fn has_zero_top(&self) -> bool {
        self.upper.as_ref().is_some_and(UBig::is_zero)
    }

    /// The one value that it is certain to have, if that is small.
    pub(super) fn small(&self) -> Option<u64> {
        u64::try_from(&self.lower)
            .ok()
            .filter(|_| self.is_certain() && self.upper.as_ref() == Some(&self.lower))
    }

    /// Widens the range to hold `other` too.
    pub fn widen(&mut self, other: &Self) {
        if other.lower < self.lower {
            self.lower = other.lower.clone();
        }
        self.upper = self.upper.take().zip(other.upper.clone()).map(|(ours, theirs)| ours.max(theirs));
        self.proved &= other.proved;
        self.omits_work |= other.omits_work;
    }

    /// Lowers the top to that of `whole`, which this is a part of. A proved top yields only to a proved one.
    fn limit_to(&mut self, whole: &Self) {
        if let (Some(ours), Some(theirs)) = (&mut self.upper, &whole.upper)
            && (whole.proved || !self.proved)
            && theirs < ours
        {
            ours.clone_from(theirs);
        }
    }

    fn cap(&mut self) {
        self.upper.take_if(|upper| upper.bit_len() > MAX_BITS);
        if self.lower.bit_len() > MAX_BITS {
            self.lower = UBig::ONE << (MAX_BITS - 1);
        }
    }
}

impl AddAssign<&Amount> for Amount {
    fn add_assign(&mut self, other: &Self) {
        self.lower += &other.lower;
        self.upper = self.upper.take().zip(other.upper.as_ref()).map(|(ours, theirs)| ours + theirs);
        self.proved &= other.proved;
        self.omits_work |= other.omits_work;
        self.cap();
    }
}

impl Mul for &Amount {
    type Output = Amount;

    fn mul(self, other: Self) -> Amount {
        if self.is_zero() || other.is_zero() {
            return Amount::default();
        }
        let upper = match (&self.upper, &other.upper) {
            (Some(ours), Some(theirs)) => Some(ours * theirs),
            _ => (self.has_zero_top() || other.has_zero_top()).then_some(UBig::ZERO),
        };
        let mut product = Amount {
            lower: &self.lower * &other.lower,
            upper,
            proved: self.proved && other.proved,
            omits_work: self.omits_work || other.omits_work,
        };
        product.cap();
        product
    }
}

pub const FLOPS: usize = 0;
pub const TRANSCENDENTALS: usize = 1;
pub const BYTES_ACCESSED: usize = 2;
pub const COLLECTIVE_BYTES: usize = 3;

/// An amount for each of the measures above.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Totals(pub [Amount; 4]);

impl Totals {
    pub(super) fn small(&self) -> Option<[u64; 4]> {
        let [a, b, c, d] = &self.0;
        Some([a.small()?, b.small()?, c.small()?, d.small()?])
    }

    /// The totals of `runs` runs, of which only `unfused_runs` reach memory.
    pub(super) fn times(&self, runs: &Amount, unfused_runs: &Amount) -> Self {
        Self(std::array::from_fn(|at| &self.0[at] * if at == BYTES_ACCESSED { unfused_runs } else { runs }))
    }

    pub(super) fn widen(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| ours.widen(theirs));
    }

    /// A sum over branches that exclude each other can pass the module's totals, which are a bound too.
    pub(super) fn limit_to(&mut self, whole: &Self) {
        self.0.iter_mut().zip(&whole.0).for_each(|(ours, theirs)| ours.limit_to(theirs));
    }
}

impl AddAssign<&Totals> for Totals {
    fn add_assign(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).filter(|(_, theirs)| !theirs.is_zero()).for_each(|(a, b)| *a += b);
    }
}

/// Adds up instructions. Nearly all have small exact work, which needs no big numbers.
#[derive(Default)]
pub(super) struct Sum {
    small: [u128; 4],
    rest: Option<Box<Totals>>,
}

impl Sum {
    pub fn add_small(&mut self, work: [u64; 4]) {
        self.small.iter_mut().zip(work).for_each(|(sum, part)| *sum += u128::from(part));
    }

    pub fn add(&mut self, totals: &Totals) {
        match totals.small() {
            Some(work) => self.add_small(work),
            None => **self.rest.get_or_insert_default() += totals,
        }
    }

    pub fn finish(self) -> Totals {
        let mut totals = Totals(self.small.map(Amount::exactly));
        if let Some(rest) = self.rest {
            totals += &rest;
        }
        totals
    }
}
