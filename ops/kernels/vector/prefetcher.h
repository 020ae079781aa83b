#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace linnet::kernels {

/// Fetches the next tile from inside the loops over this one. The CPU drops prefetches that come in
/// a burst, so they are paced by a rough count of each loop's cycles.
class Prefetcher {
 public:
  static constexpr std::int64_t kLine = 64;

  /// One loop's share. Call `next` once in each iteration.
  class Cursor {
   public:
    Cursor(std::uintptr_t address, std::uintptr_t step) : address_(address), step_(step) {}

    void next() {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may be past the end of its array.
      __builtin_prefetch(reinterpret_cast<const void*>(address_), 0, 2);
      address_ += step_;
    }

   private:
    std::uintptr_t address_;
    std::uintptr_t step_;
  };

  void clear() { current_ = count_ = 0; }

  void add(const void* begin, std::int64_t bytes) {
    if (bytes > 0) blocks_.at(count_++) = {reinterpret_cast<std::uintptr_t>(begin), bytes};
  }

  /// Sets the pace so that the blocks are fetched within `cycles`.
  void spread_over(std::int64_t cycles) {
    std::int64_t bytes = 0;
    for (std::size_t i = 0; i < count_; ++i) bytes += blocks_[i].bytes;
    pace_ = (bytes << kPaceBits) / std::max<std::int64_t>(cycles, 1);
  }

  Cursor take(std::int64_t iterations, std::int64_t cycles_each) {
    if (current_ == count_) return {reinterpret_cast<std::uintptr_t>(this), 0};
    Block& block = blocks_[current_];
    const std::int64_t step = std::min(kLine, ((pace_ * cycles_each) >> kPaceBits) + 1);
    const Cursor cursor(block.address, step);
    block.address += step * iterations;
    block.bytes -= step * iterations;
    if (block.bytes <= 0) ++current_;
    return cursor;
  }

  /// Fetches at once what the loops have left.
  void fetch_rest() {
    for (; current_ < count_; ++current_) {
      Cursor cursor(blocks_[current_].address, kLine);
      for (std::int64_t left = blocks_[current_].bytes; left > 0; left -= kLine) cursor.next();
    }
  }

 private:
  static constexpr int kPaceBits = 10;

  struct Block {
    std::uintptr_t address;
    std::int64_t bytes;
  };

  std::array<Block, 8> blocks_{};
  std::size_t count_ = 0;
  std::size_t current_ = 0;
  std::int64_t pace_ = 0;  // Bytes per cycle, in fixed point.
};

}  // namespace linnet::kernels
