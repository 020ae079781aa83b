// The product of rows of bytes with weights that are packed once.
#if defined(LINNET_BYTE_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_BYTE_PRODUCT_INL_H
#undef LINNET_BYTE_PRODUCT_INL_H
#else
#define LINNET_BYTE_PRODUCT_INL_H
#endif

#include <vector>

#include "core/internal/pool.h"
#include "ops/kernels/packed/byte_block-inl.h"
#include "ops/kernels/vector/prefetcher.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// The width of every panel of a group but the last two.
inline constexpr int kBytePanelVectors = ByteDot::kSums >= 24 ? 4 : 2;

/// One panel's part of a product: result = bias + left * weights.
struct ByteTile {
  const std::uint8_t* left;  // Each row is read in whole lanes.
  std::int64_t left_pitch;
  std::int64_t rows;
  const std::int32_t* bias;  // For the panel's columns, in whole blocks.
  // With scales, the result is bytes. Otherwise it is int32, and written in whole vectors.
  Requantization finish;
  void* result;
  std::int64_t result_pitch;
};

/// Unlike `gemm`, it rounds its sums to bytes while they are in registers, which matters where the
/// depth is a few lanes. It also has a version for each way to multiply bytes.
class ByteWeights {
 public:
  /// Some columns of one group, as [depth][width].
  struct Panel {
    using Multiply = void(const Panel& panel, const ByteTile& tile, Prefetcher& prefetcher);

    Range columns;  // Counted over all groups.
    std::int64_t depth;
    std::int64_t width;
    const std::int32_t* weights;
    Multiply* multiply;
  };

  /// `weight` is [groups * columns, terms], of whole numbers from -128 to 127.
  ByteWeights(const std::vector<float>& weight, std::int64_t groups, std::int64_t terms);

  /// What the product takes off each byte of its left operand.
  int offset() const { return offset_; }
  /// How many panels each group has.
  std::int64_t panels() const { return panels_per_group_; }
  const Panel& panel(std::int64_t group, std::int64_t index) const {
    return panels_[group * panels_per_group_ + index];
  }

  /// Multiplies by one panel, and meanwhile fetches the next if the weights are large.
  void multiply(const Panel& panel, const ByteTile& tile, Prefetcher& prefetcher) const;

 private:
  Scratch<std::int32_t> weights_;
  std::vector<Panel> panels_;
  std::int64_t panels_per_group_ = 0;
  int offset_ = 0;
};

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
