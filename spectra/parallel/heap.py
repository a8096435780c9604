"""Two nudges to glibc's allocator. Elsewhere they do nothing."""

import ctypes

import numpy as np


def grow_heap_in_huge_pages() -> None:
    """Page faults are a fifth of a solve on a few million links, unless pages are huge.

    NumPy asks for huge pages only for large arrays. Freeing one makes glibc take the next from its
    heap, so these two mark that heap, untouched, for the smaller arrays to come.
    """
    np.empty(31 << 20, np.uint8)
    _ = np.empty(30 << 20, np.uint8), np.empty(30 << 20, np.uint8)


def return_freed_memory() -> None:
    """Freed arrays leave holes in the heap that stay resident, and that large ones cannot use."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
