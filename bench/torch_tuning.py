"""Importing this restarts the script on an allocator that keeps its memory and uses huge pages."""
import os
import sys

# glibc reads these once, as a process starts. Without them each step faults its activations in anew.
TUNING = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(16 << 30),
    "TORCHINDUCTOR_FORCE_LAYOUT_OPT": "1",
}
if not TUNING.items() <= os.environ.items():
    os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | TUNING)
