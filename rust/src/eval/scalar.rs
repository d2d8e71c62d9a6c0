//! One element of any real type, and conversions between types.

use std::fmt;

use super::elementwise::round_to_odd;
use crate::arith::IntType;
use crate::ir::{ElementKind, ElementType};

/// A `pred`, an integer or a float. Equality is of bit patterns: a NaN equals itself, and -0 is not +0.
///
/// A complex value does not fit. A `Scalar` given a complex type holds nothing, and no operation accepts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    ty: ElementType,
    bits: u64,
}

impl ElementType {
    /// The arithmetic of an integer type. `pred` has none.
    #[inline]
    pub const fn int_type(self) -> Option<IntType> {
        if self.is_integer() { Some(IntType { bits: self.bits(), signed: self.is_signed() }) } else { None }
    }
}

impl Scalar {
    /// Bits beyond the type's width are dropped.
    #[inline]
    pub const fn from_bits(ty: ElementType, bits: u64) -> Self {
        Self { ty, bits: if ty.is_complex() { 0 } else { bits & (u64::MAX >> (64 - ty.bits())) } }
    }

    #[inline]
    pub const fn pred(value: bool) -> Self {
        Self { ty: ElementType::Pred, bits: value as u64 }
    }

    /// Wraps to an integer type and rounds once to a float type. As a `pred`, all but zero is true.
    #[inline]
    pub fn from_int(ty: ElementType, value: i128) -> Self {
        match ty {
            ElementType::Pred => Self::pred(value != 0),
            ElementType::F64 => Self::from_f64(ty, value as f64),
            _ if ty.is_float() => Self::from_f64(ty, round_to_odd(value)),
            _ => Self::from_bits(ty, value as u64),
        }
    }

    /// Rounds to a float type. To an integer type it truncates and saturates, and NaN gives 0.
    #[inline]
    pub fn from_f64(ty: ElementType, value: f64) -> Self {
        match ty {
            ElementType::F32 => Self { ty, bits: (value as f32).to_bits().into() },
            ElementType::F64 => Self { ty, bits: value.to_bits() },
            _ => Self::from_f64_without_hardware(ty, value),
        }
    }

    fn from_f64_without_hardware(ty: ElementType, value: f64) -> Self {
        let bits = match (ty.float_format(), ty.int_type()) {
            (Some(format), _) => format.encode(value),
            (_, Some(int)) => int.saturate(value),
            _ => (value != 0.0).into(),
        };
        Self::from_bits(ty, bits)
    }

    /// Another value of this type, from a pattern that is already of its width.
    #[inline]
    pub(super) const fn with_bits(self, bits: u64) -> Self {
        Self { ty: self.ty, bits }
    }

    #[inline]
    pub const fn ty(self) -> ElementType {
        self.ty
    }

    /// The type's own pattern, zero-extended.
    #[inline]
    pub const fn bits(self) -> u64 {
        self.bits
    }

    /// Which of `count` branches this picks as a selector. An index out of range picks the last.
    pub fn branch_taken(self, count: usize) -> usize {
        let index = self.as_pred().map_or(self.to_int(), |holds| Some(i128::from(!holds)));
        let index = index.and_then(|index| usize::try_from(index).ok());
        index.unwrap_or(usize::MAX).min(count.saturating_sub(1))
    }

    /// Whether this is a subnormal number that some backends flush to zero and others keep.
    pub fn may_be_flushed(self) -> bool {
        let format = self.ty.float_format().filter(|format| format.exponent_bits >= 8);
        format.is_some_and(|format| (1..=format.mantissa_mask()).contains(&(self.bits & !format.sign_bit())))
    }

    #[inline]
    pub const fn as_pred(self) -> Option<bool> {
        if matches!(self.ty, ElementType::Pred) { Some(self.bits != 0) } else { None }
    }

    /// The value of an integer or a `pred`.
    #[inline]
    pub const fn to_int(self) -> Option<i128> {
        match self.ty.kind() {
            ElementKind::Signed => Some(IntType { bits: self.ty.bits(), signed: true }.value(self.bits)),
            ElementKind::Unsigned | ElementKind::Pred => Some(self.bits as i128),
            ElementKind::Float | ElementKind::Complex => None,
        }
    }

    /// Exact for every float; an integer beyond 2^53 is rounded.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self.ty {
            ElementType::F32 => f32::from_bits(self.bits as u32).into(),
            ElementType::F64 => f64::from_bits(self.bits),
            _ => self.to_f64_without_hardware(),
        }
    }

    fn to_f64_without_hardware(self) -> f64 {
        match self.ty.float_format() {
            Some(format) => format.decode(self.bits),
            None => self.to_int().map_or(f64::NAN, |value| value as f64),
        }
    }

    /// HLO's `convert`, unless either type is complex.
    #[inline]
    pub fn convert(self, to: ElementType) -> Option<Self> {
        if self.ty.is_complex() || to.is_complex() {
            return None;
        }
        Some(match self.to_int() {
            Some(value) => Self::from_int(to, value),
            None if self.ty == to => self,
            None => Self::from_f64(to, self.to_f64()),
        })
    }
}

/// The value without its type, in a form that reads back as the same number.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(value) = self.as_pred() {
            return write!(f, "{value}");
        }
        match (self.to_int(), self.to_f64()) {
            (Some(value), _) => write!(f, "{value}"),
            (_, value) if value.is_nan() => f.write_str("nan"),
            (_, value) if self.ty == ElementType::F64 => write!(f, "{value:?}"),
            (_, value) => write!(f, "{:?}", value as f32),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ElementType::*;

    #[test]
    fn floats_saturate_to_integers() {
        for &ty in ElementType::ALL.iter().filter(|ty| ty.is_integer()) {
            let (min, max) = ty.integer_range().unwrap();
            for value in [f64::NAN, f64::INFINITY, -1e300, -1.9, -0.5, 0.9, 1.9, 100.5, 2f64.powi(63), 4e9] {
                let converted = Scalar::from_f64(F64, value).convert(ty).unwrap();
                assert_eq!(converted.to_int(), Some((value as i128).clamp(min, max)), "{value} to {ty}");
            }
        }
    }

    #[test]
    fn integers_round_to_floats_once() {
        for shift in 24..127 {
            for offset in [-1, 0, 1] {
                for tie in [1, 3] {
                    let value = (1i128 << shift) + (tie << (shift - 24)) + offset;
                    for value in [value, -value] {
                        assert_eq!(Scalar::from_int(F32, value).to_f64(), f64::from(value as f32), "{value}");
                    }
                }
            }
        }
        let just_over_a_tie = (1 << 60) + (1 << 52) + 1;
        assert_eq!(Scalar::from_int(BF16, just_over_a_tie).to_f64(), ((1u64 << 60) + (1 << 53)) as f64);
    }

    #[test]
    fn integers_wrap_and_pred_tests_for_zero() {
        assert_eq!(Scalar::from_int(S32, 100).convert(S4), Some(Scalar::from_bits(S4, 4)));
        assert_eq!(Scalar::from_int(S4, -1).convert(U64).unwrap().bits(), u64::MAX);
        assert_eq!(Scalar::from_int(S32, 2).convert(Pred), Some(Scalar::pred(true)));
        assert_eq!(Scalar::from_f64(F16, f64::NAN).convert(Pred), Some(Scalar::pred(true)));
        assert_eq!(Scalar::from_f64(F16, -0.0).convert(Pred), Some(Scalar::pred(false)));
        assert_eq!(Scalar::pred(true).convert(S1).unwrap().to_int(), Some(-1));
    }

    #[test]
    fn values_print_plainly() {
        let floats = [0.1, -0.0, 1e30, f64::NEG_INFINITY, f64::NAN].map(|value| Scalar::from_f64(F32, value));
        assert_eq!(floats.map(|value| value.to_string()), ["0.1", "-0.0", "1e30", "-inf", "nan"]);
        assert_eq!(format!("{} {}", Scalar::pred(true), Scalar::from_int(S8, 200)), "true -56");
    }
}
