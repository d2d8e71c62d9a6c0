//! An interval of the values of one element type.

use std::hash::{Hash, Hasher};

use crate::eval::Scalar;
use crate::ir::ElementType;

/// Both ends are included. A `pred` is an integer, and a complex number is any float.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Range {
    Integers(i128, i128),
    /// The ends, which are never NaN, and whether the value can be NaN.
    Floats(f64, f64, bool),
}

use Range::{Floats, Integers};

impl Eq for Range {}

impl Hash for Range {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match *self {
            Integers(lower, upper) => (lower, upper).hash(state),
            // Adding zero gives the two zeros, which are equal, the same bits.
            Floats(lower, upper, nan) => ((lower + 0.0).to_bits(), (upper + 0.0).to_bits(), nan).hash(state),
        }
    }
}

impl Range {
    pub const FALSE: Self = Integers(0, 0);
    pub const TRUE: Self = Integers(1, 1);
    const ANY_FLOAT: Self = Floats(f64::NEG_INFINITY, f64::INFINITY, true);

    pub fn of_type(ty: ElementType) -> Self {
        ty.integer_range().map_or(Self::ANY_FLOAT, |(lower, upper)| Integers(lower, upper))
    }

    pub fn exactly(value: Scalar) -> Self {
        match value.to_int() {
            Some(integer) => Integers(integer, integer),
            None if value.to_f64().is_nan() => Self::ANY_FLOAT,
            None => Floats(value.to_f64(), value.to_f64(), false),
        }
    }

    /// The tightest range of the integers `lower..=upper` once each is wrapped into `ty`.
    pub fn wrapped(ty: ElementType, (lower, upper): (i128, i128)) -> Self {
        let Some((least, greatest)) = ty.integer_range() else { return Self::ANY_FLOAT };
        let start = (lower - least).rem_euclid(greatest - least + 1) + least;
        let end = start + (upper - lower);
        if end <= greatest { Integers(start, end) } else { Integers(least, greatest) }
    }

    /// This range if `ty` holds it. In an invalid module, a value can arrive from an operand of another type.
    pub fn within(self, ty: ElementType) -> Self {
        match (self, Self::of_type(ty)) {
            (Integers(lower, upper), Integers(least, greatest)) if least <= lower && upper <= greatest => {
                self
            }
            (Floats(..), Floats(..)) => self,
            (_, full) => full,
        }
    }

    pub fn integers(self) -> Option<(i128, i128)> {
        match self {
            Integers(lower, upper) => Some((lower, upper)),
            Floats(..) => None,
        }
    }

    pub fn is_exact(self) -> bool {
        match self {
            Integers(lower, upper) => lower == upper,
            Floats(lower, upper, nan) => lower == upper && !nan,
        }
    }

    /// The one value of an exact range. A zero has an open sign, and a narrow float may be held in a wider one.
    pub(super) fn only(self, ty: ElementType) -> Option<Scalar> {
        match self {
            _ if !self.is_exact() => None,
            Integers(value, _) => Some(Scalar::from_int(ty, value)),
            Floats(value, ..) if value != 0.0 && ty.is_float() && ty.bits() >= 32 => {
                Some(Scalar::from_f64(ty, value)).filter(|stored| stored.to_f64() == value)
            }
            Floats(..) => None,
        }
    }

    pub fn union(self, other: Self) -> Self {
        match (self, other) {
            (Integers(a, b), Integers(c, d)) => Integers(a.min(c), b.max(d)),
            (Floats(a, b, ours), Floats(c, d, theirs)) => Floats(a.min(c), b.max(d), ours || theirs),
            _ => Self::ANY_FLOAT,
        }
    }

    /// What both hold, or `None` if that is nothing. If it is only NaN, this range itself.
    pub fn intersect(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Integers(a, b), Integers(c, d)) => {
                (a.max(c) <= b.min(d)).then_some(Integers(a.max(c), b.min(d)))
            }
            (Floats(a, b, ours), Floats(c, d, theirs)) if a.max(c) <= b.min(d) => {
                Some(Floats(a.max(c), b.min(d), ours && theirs))
            }
            (Floats(_, _, ours), Floats(_, _, theirs)) => (ours && theirs).then_some(self),
            _ => Some(self),
        }
    }

    pub(super) fn narrowed(self, other: Self) -> Self {
        self.intersect(other).unwrap_or(self)
    }
}
