//! The allocator, and how its memory gets its pages.

use std::mem::MaybeUninit;

use mimalloc::{MiMalloc, option_set, sys};

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

/// Leaves huge pages to the system. Asking for them rounds every list up to 2 MB, which doubles a module of a
/// few MB, and in some virtual machines their first touch is five times as slow. Call it before any allocation.
pub fn ask_for_no_huge_pages() {
    option_set(sys::mi_option_allow_thp, 0);
}

/// Maps the pages of memory that is about to be filled, all at once. Against a fault for each page, that saves
/// a tenth of the time to load a dump. Kernels before 5.14 refuse, which is harmless.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub fn map_ahead(memory: &mut [MaybeUninit<u8>]) {
    const LARGEST_PAGE: usize = 1 << 16;
    let first_whole_page = memory.as_ptr().align_offset(LARGEST_PAGE);
    if let Some(pages) = memory.get_mut(first_whole_page..) {
        // SAFETY: the range is ours alone, and this advice changes no byte of it or of its last page.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len(), libc::MADV_POPULATE_WRITE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub fn map_ahead(_: &mut [MaybeUninit<u8>]) {}
