//! Adding floats with no rounding, so that their order cannot change the sum.
//!
//! A finite float is an integer times a power of two. So the sum is kept as one long integer, in *limbs* that stand 32
//! bits apart. Each has room for the carries of trillions of floats, and only those in use are stored.

use serde::{Deserialize, Serialize};

const LIMB_BITS: u32 = 32;
/// Enough for the greatest exponent, the carries above it, and a sign.
const LIMBS: usize = 72;
/// The lowest bit of the lowest limb is worth two to this power.
const LEAST_EXPONENT: i32 = -1074;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct FloatSum {
    /// Each with its position.
    limbs: Vec<(u32, i128)>,
    /// The sum of the infinities and NaNs.
    not_finite: f64,
}

impl FloatSum {
    #[inline]
    pub(super) fn add(&mut self, x: f64) {
        if !x.is_finite() {
            self.not_finite += x;
            return;
        }
        let exponent = (x.to_bits() >> 52) as u32 & 0x7FF;
        let fraction = x.to_bits() & ((1 << 52) - 1);
        let mantissa = i128::from(fraction | u64::from(exponent > 0) << 52);
        let shift = exponent.saturating_sub(1);
        let units = mantissa << (shift % LIMB_BITS);
        self.add_to_limb(shift / LIMB_BITS, if x < 0.0 { -units } else { units });
    }

    #[inline]
    fn add_to_limb(&mut self, position: u32, units: i128) {
        match self.limbs.iter_mut().find(|(own, _)| *own == position) {
            Some((_, limb)) => *limb += units,
            None => self.limbs.push((position, units)),
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.not_finite += other.not_finite;
        for &(position, units) in &other.limbs {
            self.add_to_limb(position, units);
        }
    }

    /// The nearest float.
    pub(super) fn rounded(&self) -> f64 {
        let (sign, digits) = match self.digits(1) {
            Some(digits) => (1.0, digits),
            None => (-1.0, self.digits(-1).expect("one of the two is not negative")),
        };
        let top = digits.iter().rposition(|&digit| digit != 0).unwrap_or(0).max(3);
        let (lower, leading) = digits[..=top].split_at(top - 3);
        let leading = leading.iter().rfold(0, |all, &digit| all << LIMB_BITS | u128::from(digit));
        // Whatever lies below only decides a tie.
        let leading = leading | u128::from(lower.iter().any(|&digit| digit != 0));
        let exponent = LEAST_EXPONENT + (lower.len() as u32 * LIMB_BITS) as i32;
        // In two steps, since the whole power may be no float.
        let scaled =
            leading as f64 * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2);
        sign * scaled + self.not_finite
    }

    /// The sum times `sign`, from the lowest digit up. `None` if that is negative.
    fn digits(&self, sign: i128) -> Option<[u32; LIMBS]> {
        let mut limbs = [0; LIMBS];
        for &(position, units) in &self.limbs {
            limbs[position as usize] = sign * units;
        }
        let mut carry = 0;
        let digits = limbs.map(|limb| {
            let sum = limb + carry;
            carry = sum >> LIMB_BITS;
            sum as u32
        });
        (carry == 0).then_some(digits)
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}
