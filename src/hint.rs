//! Advice to the compiler and to the processor.

/// Moves the branch that calls it out of the hot path's way, with no call left.
#[cold]
#[inline(always)]
pub fn unlikely() {}

/// Begins to load a cache line. Any address will do.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables, reason = "Rust has no stable prefetch there"))]
pub fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, which never faults and changes no memory.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
}
