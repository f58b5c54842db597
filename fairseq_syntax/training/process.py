"""Settings of the whole process that speed up work on a CPU. What the user has set is left alone."""

import ctypes
import os
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h
KERNEL_CACHES = ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY")
# A kernel for bfloat16 holds over half a megabyte. Long sentences and trees bring new shapes without end, so the caches
# do fill, and this many kernels take about a gigabyte.
KEPT_KERNELS = 2048
UPDATES_BETWEEN_RELEASES = 25


def tune_process() -> None:
    keep_freed_memory()
    keep_compiled_kernels()


def keep_freed_memory() -> None:
    """Stop glibc from returning large blocks to the system, which would clear them again at the next step."""
    is_tuned = any(name.startswith("MALLOC_") or name == "GLIBC_TUNABLES" for name in os.environ)
    if platform.libc_ver()[0] == "glibc" and not is_tuned:
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def release_freed_memory() -> None:
    """Return the gaps in the heap to the system. Batches of ever new sizes leave gigabytes of them."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def keep_compiled_kernels() -> None:
    """Enlarge oneDNN's caches. It compiles a kernel for each shape of a product, and by default keeps 1,024."""
    for name in KERNEL_CACHES:
        os.environ.setdefault(name, str(KEPT_KERNELS))
