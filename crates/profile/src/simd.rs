//! Compares 64 bytes at a time, with AVX2 if the CPU supports it. On the short strings of a trace, the overhead of
//! calling `memchr` exceeds the cost of the search.

pub const BLOCK_BYTES: usize = 64;

/// The available instruction set. Inlining into [`run_with_simd`] makes it a compile-time constant.
#[derive(Clone, Copy)]
pub struct Simd {
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    has_avx2: bool,
}

/// Calls `function` compiled for the features of this CPU. `function` must be `#[inline(always)]`.
#[inline(always)]
pub fn run_with_simd<R>(function: impl FnOnce(Simd) -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2") && is_x86_feature_detected!("bmi1") {
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn run_with_avx2<R>(function: impl FnOnce(Simd) -> R) -> R {
            function(Simd { has_avx2: true })
        }
        // SAFETY: the features were detected above, and every CPU that has them also has `popcnt`.
        return unsafe { run_with_avx2(function) };
    }
    function(Simd::PORTABLE)
}

impl Simd {
    pub const PORTABLE: Self = Self { has_avx2: false };

    /// Returns a mask in which bit `i` is set if `block[i]` is one of `needles`.
    #[inline(always)]
    pub fn compute_match_mask<const N: usize>(self, block: &[u8; BLOCK_BYTES], needles: [u8; N]) -> u64 {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 {
            use std::arch::x86_64::*;
            // SAFETY: only `run_with_simd` sets `has_avx2`, and the two loads cover `block` exactly.
            return unsafe {
                let [low, high] = [block.as_ptr(), block[32..].as_ptr()];
                let (low, high) = (_mm256_loadu_si256(low.cast()), _mm256_loadu_si256(high.cast()));
                let (mut low_matches, mut high_matches) = (_mm256_setzero_si256(), _mm256_setzero_si256());
                for byte in needles {
                    let byte = _mm256_set1_epi8(byte as i8);
                    low_matches = _mm256_or_si256(low_matches, _mm256_cmpeq_epi8(low, byte));
                    high_matches = _mm256_or_si256(high_matches, _mm256_cmpeq_epi8(high, byte));
                }
                u64::from(_mm256_movemask_epi8(low_matches) as u32)
                    | u64::from(_mm256_movemask_epi8(high_matches) as u32) << 32
            };
        }
        // The compiler vectorizes the comparisons. The multiplication packs eight flags into one byte.
        let flags = block.map(|byte| needles.iter().fold(0, |flag, &needle| flag | u8::from(byte == needle)));
        let pack_flags = |chunk: &[u8; 8]| u64::from_le_bytes(*chunk).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        flags.as_chunks().0.iter().rev().fold(0, |mask, chunk| mask << 8 | pack_flags(chunk))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn avx2_and_portable_masks_are_equal() {
        let mut random = crate::trace::tests::Random::new(1);
        for _ in 0..200 {
            let block: [u8; BLOCK_BYTES] = std::array::from_fn(|_| *random.pick_item(b"\0\"\\ax\x80\xff"));
            let expected: u64 = (0..BLOCK_BYTES).filter(|&i| matches!(block[i], 0 | b'"' | 0xff)).map(|i| 1 << i).sum();
            assert_eq!(Simd::PORTABLE.compute_match_mask(&block, [0, b'"', 0xff]), expected);
            assert_eq!(run_with_simd(|simd| simd.compute_match_mask(&block, [0, b'"', 0xff])), expected);
        }
    }
}
