#include "ops/internal/definitions.h"

#include "core/internal/check.h"

namespace linnet {

std::vector<const OpDef*> built_in_ops() {
  std::vector<const OpDef*> all;
  for (const OpList& family :
       {kActivationOps, kArithmeticOps, kAttentionOps, kCatOps,     kComparisonOps, kConvOps,
        kGroupNormOps,  kIndexingOps,   kMatmulOps,    kPadOps,     kPoolingOps,    kPowOps,
        kReductionOps,  kRemainderOps,  kScanOps,      kScatterOps, kSelectionOps,  kSoftmaxOps,
        kUnaryOps,      kUpsampleOps,   kViewOps}) {
    all.insert(all.end(), family);
  }
  return all;
}

const OpDef* built_in_op(std::string_view name) {
  for (const OpDef* const def : built_in_ops()) {
    if (def->name == name) return def;
  }
  return nullptr;
}

int sample_axis(std::int64_t axis, const Tensor& input) {
  if (axis < -input.dim() || axis >= input.dim()) fail("{} has no axis {}", input.shape(), axis);
  if (axis == 0 || axis == -input.dim()) fail("it mixes the samples of a batch");
  return static_cast<int>(axis < 0 ? axis + input.dim() : axis);
}

std::vector<int> sample_axes(const Shape& axes, const Tensor& input) {
  if (axes.empty()) fail("it has no axes");
  std::vector<int> inner;
  for (const std::int64_t axis : axes) inner.push_back(sample_axis(axis, input));
  return inner;
}

Int8Rule int8_layer(const NodeCall& call) {
  // Products of bytes then stay within 2^30, which leaves as much for the bias.
  constexpr std::int64_t kMaxTerms = 1 << 15;
  return call.inputs[1].constant.numel() / call.shape[1] <= kMaxTerms ? Int8Rule::Layer
                                                                      : Int8Rule::None;
}

}  // namespace linnet
