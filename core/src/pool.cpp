#include "core/internal/pool.h"

#include <linnet/runtime.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <iterator>
#include <list>
#include <map>
#include <mutex>
#include <new>

#include "core/internal/check.h"
#include "core/internal/machine.h"
#include "core/src/fork.h"

namespace linnet {
namespace {

constexpr std::size_t kAlignment = 64;
constexpr std::size_t kHugePage = std::size_t{2} << 20;
// Address space, not memory: only pages that were touched are resident.
constexpr std::size_t kSegmentBytes = std::size_t{1} << 30;
constexpr std::size_t kMaxIdleBytes = std::size_t{8} << 30;
// Smaller blocks come from the far end of a mapping. A weight's gradient outlives the activations
// around it, and would split the space that they leave.
constexpr std::size_t kLeastLargeBytes = 640 << 10;
// Keeps equally large tensors from landing on the same cache sets.
constexpr std::size_t kStagger = 17 * kAlignment;

#ifdef LINNET_SANITIZE
constexpr std::size_t kLeastPooledBytes = SIZE_MAX;
#else
constexpr std::size_t kLeastPooledBytes = 16384;
#endif

constexpr std::size_t align_up(std::size_t value, std::size_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

/// Where address space is limited, what a mapping leaves unused must be a small part of it.
std::size_t segment_bytes_for(std::size_t block) {
  return align_up(std::max(block, std::min(kSegmentBytes, address_space_limit() / 32)), kHugePage);
}

[[noreturn]] void fail_to_map(std::size_t bytes) {
  const std::size_t limit = address_space_limit();
  if (limit == RLIM_INFINITY) fail("out of memory: cannot reserve {} MiB", bytes >> 20);
  fail("out of memory: cannot reserve {} MiB more, where ulimit -v or -d allows {} MiB in all",
       bytes >> 20, limit >> 20);
}

/// One mapping, handed out first-fit. Freed neighbours merge, so a block can reuse the memory of
/// other sizes, and the resident size stays close to the most that was ever in use.
class Segment {
 public:
  explicit Segment(std::size_t bytes) : bytes_(bytes) {
    mapping_ = mmap(nullptr, bytes_ + kHugePage, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping_ == MAP_FAILED) fail_to_map(bytes_);
    const auto address = reinterpret_cast<std::uintptr_t>(mapping_);
    base_ = static_cast<std::byte*>(mapping_) + (align_up(address, kHugePage) - address);
#ifdef MADV_HUGEPAGE
    madvise(base_, bytes_, MADV_HUGEPAGE);
#endif
    free_[0] = bytes_;
  }
  ~Segment() { munmap(mapping_, bytes_ + kHugePage); }
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;

  bool holds(const std::byte* block) const { return block >= base_ && block < base_ + bytes_; }
  std::size_t idle_bytes() const { return used_ == 0 ? bytes_ : 0; }

  std::byte* take(std::size_t bytes) {
    const auto fits = [&](const auto& block) { return block.second >= bytes; };
    const bool is_small = bytes < kLeastLargeBytes;
    const auto last = is_small ? std::find_if(free_.rbegin(), free_.rend(), fits) : free_.rend();
    const auto fit = last != free_.rend() ? std::prev(last.base())
                                          : std::find_if(free_.begin(), free_.end(), fits);
    if (fit == free_.end()) return nullptr;
    const auto [offset, size] = *fit;
    free_.erase(fit);
    if (size > bytes) free_[is_small ? offset : offset + bytes] = size - bytes;
    used_ += bytes;
    return base_ + (is_small ? offset + size - bytes : offset);
  }

  void give_back(const std::byte* block, std::size_t bytes) {
    used_ -= bytes;
    const auto freed = free_.emplace(block - base_, bytes).first;
    merge_with_next(freed);
    if (freed != free_.begin()) merge_with_next(std::prev(freed));
  }

  void release_free_pages() {
    for (const auto& [offset, size] : free_) {
      const std::size_t begin = align_up(offset, kHugePage);
      const std::size_t end = (offset + size) / kHugePage * kHugePage;
      if (begin < end) madvise(base_ + begin, end - begin, MADV_DONTNEED);
    }
  }

 private:
  using Blocks = std::map<std::size_t, std::size_t>;  // Offset to size.

  void merge_with_next(Blocks::iterator block) {
    const auto next = std::next(block);
    if (next == free_.end() || block->first + block->second != next->first) return;
    block->second += next->second;
    free_.erase(next);
  }

  void* mapping_;
  std::byte* base_;
  std::size_t bytes_;
  std::size_t used_ = 0;
  Blocks free_;
};

std::mutex pool_mutex;
const LockedDuringFork<pool_mutex> pool_fork_lock;

class Pool {
 public:
  /// The pool, locked to the end of the caller's statement. It is made under the lock, so no fork
  /// finds it half made, and never destroyed, since tensors with static lifetime may outlive it.
  static Pool& locked(const std::lock_guard<std::mutex>& = std::lock_guard(pool_mutex)) {
    static Pool& pool = *new Pool;
    return pool;
  }

  std::byte* take(std::size_t bytes) {
    for (Segment& segment : segments_) {
      if (std::byte* block = segment.take(padded(bytes))) return block;
    }
    // Idle segments have just proved too small.
    unmap_idle_segments();
    try {
      segments_.emplace_back(segment_bytes_for(padded(bytes)));
    } catch (const Error&) {
      // Near a limit, or with overcommit turned off, the block alone may still fit.
      segments_.emplace_back(align_up(padded(bytes), kHugePage));
    }
    return segments_.back().take(padded(bytes));
  }

  void give_back(const std::byte* block, std::size_t bytes) {
    std::size_t idle = 0;
    segments_.remove_if([&](Segment& segment) {
      if (segment.holds(block)) segment.give_back(block, padded(bytes));
      idle += segment.idle_bytes();
      return segment.idle_bytes() > 0 && idle > kMaxIdleBytes;
    });
  }

  void release() {
    unmap_idle_segments();
    for (Segment& segment : segments_) segment.release_free_pages();
  }

 private:
  static std::size_t padded(std::size_t bytes) { return align_up(bytes, kAlignment) + kStagger; }

  void unmap_idle_segments() {
    segments_.remove_if([](const Segment& segment) { return segment.idle_bytes() > 0; });
  }

  std::list<Segment> segments_;
};

}  // namespace

Buffer::Buffer(std::size_t bytes) : bytes_(bytes) {
  data_ = bytes >= kLeastPooledBytes
              ? Pool::locked().take(bytes)
              : static_cast<std::byte*>(::operator new (bytes, std::align_val_t{kAlignment}));
}

Buffer::~Buffer() {
  if (bytes_ >= kLeastPooledBytes) {
    Pool::locked().give_back(data_, bytes_);
  } else {
    ::operator delete (data_, std::align_val_t{kAlignment});
  }
}

std::byte* ScopedScratch::take(std::size_t bytes) {
  ScratchStack* const stack = current_;
  if (stack == nullptr) return nullptr;
  const std::size_t start = std::exchange(stack->used, stack->used + align_up(bytes, kAlignment));
  stack->most_used = std::max(stack->most_used, stack->used);
  return stack->data != nullptr && stack->used <= stack->size ? stack->data + start : nullptr;
}

void release_cached_memory() { Pool::locked().release(); }

}  // namespace linnet
