//! Integer arithmetic: checked on `i64`, and wrapping at any width from 1 to 64 as HLO defines it.

use std::cmp::Ordering;

/// `i64` arithmetic that gives `None` when the true result does not exist or does not fit.
pub mod checked {
    #[inline]
    pub const fn add(a: i64, b: i64) -> Option<i64> {
        a.checked_add(b)
    }

    #[inline]
    pub const fn subtract(a: i64, b: i64) -> Option<i64> {
        a.checked_sub(b)
    }

    #[inline]
    pub const fn multiply(a: i64, b: i64) -> Option<i64> {
        a.checked_mul(b)
    }

    /// Truncates towards zero.
    #[inline]
    pub const fn divide(a: i64, b: i64) -> Option<i64> {
        a.checked_div(b)
    }

    /// Takes the dividend's sign. `MIN % -1` is 0: it fits, although the quotient does not.
    #[inline]
    pub const fn remainder(a: i64, b: i64) -> Option<i64> {
        if b == 0 { None } else { Some(a.wrapping_rem(b)) }
    }

    #[inline]
    pub const fn negate(a: i64) -> Option<i64> {
        a.checked_neg()
    }

    /// The product, whenever it fits: the order of the factors does not matter.
    pub fn product(factors: &[i64]) -> Option<i64> {
        if factors.contains(&0) {
            return Some(0);
        }
        let wide = factors.iter().try_fold(1i128, |product, &factor| product.checked_mul(factor.into()))?;
        wide.try_into().ok()
    }
}

/// An integer type. Its operations take and return bit patterns, zero-extended to `u64`.
///
/// Every operation is total and inlined, so a loop over a constant `IntType` compiles to code of that width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IntType {
    /// From 1 to 64.
    pub bits: u32,
    pub signed: bool,
}

impl IntType {
    /// The pattern of all ones.
    #[inline]
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    #[inline]
    pub const fn min_value(self) -> i128 {
        if self.signed { -(1 << (self.bits - 1)) } else { 0 }
    }

    #[inline]
    pub const fn max_value(self) -> i128 {
        (self.mask() >> self.signed as u32) as i128
    }

    /// The pattern that is congruent to `value`.
    #[inline]
    pub const fn wrap(self, value: i128) -> u64 {
        value as u64 & self.mask()
    }

    /// The number that a pattern stands for.
    #[inline]
    pub const fn value(self, a: u64) -> i128 {
        if self.signed { self.sign_extend(a) as i128 } else { a as i128 }
    }

    #[inline]
    const fn sign_extend(self, a: u64) -> i64 {
        let padding = 64 - self.bits;
        ((a << padding) as i64) >> padding
    }

    #[inline]
    pub const fn is_negative(self, a: u64) -> bool {
        self.signed && self.sign_extend(a) < 0
    }

    /// Truncates towards zero and saturates. NaN gives 0.
    #[inline]
    pub fn saturate(self, value: f64) -> u64 {
        if self.signed {
            (value as i64).clamp(self.min_value() as i64, self.max_value() as i64) as u64 & self.mask()
        } else {
            (value as u64).min(self.mask())
        }
    }

    #[inline]
    pub fn compare(self, a: u64, b: u64) -> Ordering {
        if self.signed { self.sign_extend(a).cmp(&self.sign_extend(b)) } else { a.cmp(&b) }
    }

    #[inline]
    pub fn minimum(self, a: u64, b: u64) -> u64 {
        if self.compare(a, b).is_lt() { a } else { b }
    }

    #[inline]
    pub fn maximum(self, a: u64, b: u64) -> u64 {
        if self.compare(a, b).is_gt() { a } else { b }
    }

    #[inline]
    pub const fn add(self, a: u64, b: u64) -> u64 {
        a.wrapping_add(b) & self.mask()
    }

    #[inline]
    pub const fn subtract(self, a: u64, b: u64) -> u64 {
        a.wrapping_sub(b) & self.mask()
    }

    #[inline]
    pub const fn multiply(self, a: u64, b: u64) -> u64 {
        a.wrapping_mul(b) & self.mask()
    }

    /// The upper half of the product at twice the width.
    #[inline]
    pub const fn multiply_high(self, a: u64, b: u64) -> u64 {
        self.wrap(self.value(a).wrapping_mul(self.value(b)) >> self.bits)
    }

    /// Truncates. `x / 0` is all ones, and `MIN / -1` is `MIN`.
    #[inline]
    pub const fn divide(self, a: u64, b: u64) -> u64 {
        match b {
            0 => self.mask(),
            _ if self.signed => self.sign_extend(a).wrapping_div(self.sign_extend(b)) as u64 & self.mask(),
            _ => a / b,
        }
    }

    /// Takes the dividend's sign. `x % 0` is `x`, and `MIN % -1` is 0.
    #[inline]
    pub const fn remainder(self, a: u64, b: u64) -> u64 {
        match b {
            0 => a,
            _ if self.signed => self.sign_extend(a).wrapping_rem(self.sign_extend(b)) as u64 & self.mask(),
            _ => a % b,
        }
    }

    #[inline]
    pub const fn negate(self, a: u64) -> u64 {
        self.subtract(0, a)
    }

    /// `abs(MIN)` is `MIN`.
    #[inline]
    pub const fn abs(self, a: u64) -> u64 {
        if self.is_negative(a) { self.negate(a) } else { a }
    }

    #[inline]
    pub const fn sign(self, a: u64) -> u64 {
        if self.is_negative(a) { self.mask() } else { (a != 0) as u64 }
    }

    /// A negative exponent gives 0, unless the base is 1 or -1.
    #[inline]
    pub const fn power(self, mut base: u64, mut exponent: u64) -> u64 {
        // For 1 and -1 only the exponent's parity matters, which its pattern keeps.
        if self.is_negative(exponent) && self.abs(base) != 1 {
            return 0;
        }
        let mut result = 1u64;
        while exponent != 0 {
            if exponent & 1 != 0 {
                result = result.wrapping_mul(base);
            }
            base = base.wrapping_mul(base);
            exponent >>= 1;
        }
        result & self.mask()
    }

    #[inline]
    pub const fn not(self, a: u64) -> u64 {
        a ^ self.mask()
    }

    /// A count that is negative or at least the width gives 0.
    #[inline]
    pub const fn shift_left(self, a: u64, count: u64) -> u64 {
        if count < self.bits as u64 { (a << count) & self.mask() } else { 0 }
    }

    /// A count that is negative or at least the width gives 0.
    #[inline]
    pub const fn shift_right_logical(self, a: u64, count: u64) -> u64 {
        if count < self.bits as u64 { a >> count } else { 0 }
    }

    /// Fills with the top bit, in an unsigned type too. A count out of range leaves only the fill.
    #[inline]
    pub const fn shift_right_arithmetic(self, a: u64, count: u64) -> u64 {
        let count = if count < self.bits as u64 { count } else { self.bits as u64 - 1 };
        (self.sign_extend(a) >> count) as u64 & self.mask()
    }

    #[inline]
    pub const fn count_leading_zeros(self, a: u64) -> u64 {
        (a.leading_zeros() - (64 - self.bits)) as u64
    }

    #[inline]
    pub const fn population_count(self, a: u64) -> u64 {
        a.count_ones() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks every operation on every pair of `values` against arithmetic that is too wide to wrap.
    fn check(ty: IntType, values: &[i128]) {
        let width = i128::from(ty.bits);
        let modulus = 1i128 << width;
        let pattern = |value: i128| value.rem_euclid(modulus) as u64;
        for &x in values {
            let a = pattern(x);
            assert_eq!((ty.value(a), ty.wrap(x + 3 * modulus)), (x, a));
            assert_eq!(
                [ty.negate(a), ty.abs(a), ty.sign(a), ty.not(a)],
                [-x, x.abs(), x.signum(), -x - 1].map(pattern)
            );
            let digits = format!("{a:0width$b}", width = ty.bits as usize);
            assert_eq!(ty.count_leading_zeros(a) as usize, digits.find('1').unwrap_or(digits.len()));
            assert_eq!(ty.population_count(a) as usize, digits.matches('1').count());
            let as_signed = i128::from(a) - if digits.starts_with('1') { modulus } else { 0 };
            for &y in values {
                let b = pattern(y);
                let expect = |name: &str, found: u64, truth: i128| {
                    assert_eq!(found, pattern(truth), "{name}({x}, {y}) in {ty:?}");
                };
                expect("add", ty.add(a, b), x + y);
                expect("subtract", ty.subtract(a, b), x - y);
                let (high, low) = match x.checked_mul(y) {
                    Some(product) => (product.div_euclid(modulus), product),
                    None => ((x as u128 * y as u128 / modulus as u128) as i128, x.wrapping_mul(y)),
                };
                expect("multiply", ty.multiply(a, b), low);
                expect("multiply_high", ty.multiply_high(a, b), high);
                expect("divide", ty.divide(a, b), x.checked_div(y).unwrap_or(-1));
                expect("remainder", ty.remainder(a, b), x.checked_rem(y).unwrap_or(x));
                expect("minimum", ty.minimum(a, b), x.min(y));
                expect("maximum", ty.maximum(a, b), x.max(y));
                let scale = if (0..width).contains(&y) { 1 << y } else { modulus };
                expect("shift_left", ty.shift_left(a, b), x.wrapping_mul(scale));
                expect("shift_right_logical", ty.shift_right_logical(a, b), i128::from(a) / scale);
                expect(
                    "shift_right_arithmetic",
                    ty.shift_right_arithmetic(a, b),
                    as_signed.div_euclid(scale),
                );
                let power = match y {
                    0..100 => (0..y).fold(1i128, |product, _| product.wrapping_mul(x)),
                    _ if x.abs() == 1 => x.pow((y % 2 != 0).into()),
                    _ if y < 0 || x % 2 == 0 => 0,
                    _ => continue,
                };
                expect("power", ty.power(a, b), power);
            }
        }
    }

    #[test]
    fn narrow_types_agree_with_wide_arithmetic_everywhere() {
        for (bits, signed) in [1, 2, 3, 4, 8].into_iter().flat_map(|bits| [(bits, false), (bits, true)]) {
            let ty = IntType { bits, signed };
            let values: Vec<_> = (ty.min_value()..=ty.max_value()).collect();
            assert_eq!(values.len(), 1 << bits);
            check(ty, &values);
        }
    }

    #[test]
    fn every_width_agrees_with_wide_arithmetic_at_its_edges() {
        for (bits, signed) in (1..=64).flat_map(|bits| [(bits, false), (bits, true)]) {
            let ty = IntType { bits, signed };
            let (min, max) = (ty.min_value(), ty.max_value());
            let centres = [min, 0, bits.into(), max / 2, max];
            let near = centres.into_iter().flat_map(|centre| centre - 2..=centre + 2);
            check(ty, &near.filter(|value| (min..=max).contains(value)).collect::<Vec<_>>());
        }
    }

    #[test]
    fn checked_results_are_the_true_ones_that_fit() {
        let edges = [i64::MIN, i64::MIN + 1, -(1 << 32), -2, -1, 0, 1, 2, 1 << 31, 1 << 62, i64::MAX];
        let fit = |value: i128| i64::try_from(value).ok();
        for (a, b) in edges.into_iter().flat_map(|a| edges.map(|b| (a, b))) {
            let (x, y) = (i128::from(a), i128::from(b));
            assert_eq!(checked::add(a, b), fit(x + y));
            assert_eq!(checked::subtract(a, b), fit(x - y));
            assert_eq!(checked::multiply(a, b), fit(x * y));
            assert_eq!(checked::divide(a, b), x.checked_div(y).and_then(fit));
            assert_eq!(checked::remainder(a, b), x.checked_rem(y).and_then(fit));
            assert_eq!(checked::negate(a), fit(-x));
            assert_eq!(checked::product(&[a, b, -1]), fit(-x * y));
        }
        assert_eq!(checked::product(&[]), Some(1));
        assert_eq!(checked::product(&[i64::MAX; 3]), None);
        assert_eq!(checked::product(&[i64::MAX, i64::MAX, i64::MAX, 0]), Some(0));
    }
}
