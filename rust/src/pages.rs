//! Fresh memory costs a fault for each page, and those are a third of the time that loading a dump takes.

use std::mem::MaybeUninit;

/// An empty list whose pages are mapped for `count` items.
pub fn mapped_list<T>(count: usize) -> Vec<T> {
    let mut items = Vec::with_capacity(count);
    map_ahead(&mut items, count);
    items
}

/// `vec![item; count]`, for a list that is going to be touched all over.
pub fn filled_list<T: Clone>(item: T, count: usize) -> Vec<T> {
    let mut items = mapped_list(count);
    items.resize(count, item);
    items
}

/// Maps the pages for up to `count` more items.
pub fn map_ahead<T>(items: &mut Vec<T>, count: usize) {
    let room = items.spare_capacity_mut();
    let count = count.min(room.len());
    map_pages(&mut room[..count]);
}

/// Maps the pages of `room` all at once, which takes 0.6 of the time of their faults.
/// Linux before 5.14, or with larger pages, may refuse, and the faults then do the work.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub fn map_pages<T>(room: &mut [MaybeUninit<T>]) {
    const PAGE: usize = 4096;
    let (start, length) = (room.as_mut_ptr().cast::<u8>(), size_of_val(room));
    let skipped = start.align_offset(PAGE);
    if length.saturating_sub(skipped) > PAGE {
        // SAFETY: the range lies in `room`, and this advice changes no byte of any page.
        unsafe { libc::madvise(start.add(skipped).cast(), length - skipped, libc::MADV_POPULATE_WRITE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub fn map_pages<T>(_: &mut [MaybeUninit<T>]) {}
