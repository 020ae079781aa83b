#pragma once

#include <linnet/op_def.h>

#include <algorithm>
#include <array>
#include <initializer_list>
#include <optional>
#include <vector>

#include "ops/kernels/packed/layer.h"

// The built-in definitions. Each stands beside its op's forward and gradient.
namespace linnet {

using Tensors = std::vector<Tensor>;

/// What a graph knows of a call before it runs. Shapes are for one sample.
struct NodeCall {
  struct Input {
    Shape shape;
    Tensor constant;
    std::optional<kernels::QuantParams> quant;
  };

  std::vector<Input> inputs;
  const Settings& settings;
  const kernels::OutputStage& stage;
  const Shape& shape;
};

enum class Int8Rule {
  None,
  Layer,       ///< It rounds its weights, and takes bytes.
  KeepsQuant,  ///< It picks among the bytes of its input.
  NewQuant,    ///< It takes bytes, and rounds its result to bytes.
};

/// The dtypes that an op takes and gives in a graph, apart from its indices.
enum class DTypeRule {
  Floats,  ///< Only float32.
  /// Also int64 and bool. Its ONNX form gets every input in the result's dtype, and bools as int64,
  /// since few operators take those.
  Promoted,
  Any,  ///< Also int64 and bool, which its ONNX form gets as they are.
};

struct detail::SessionRules {
  /// For an op of input, weight and bias, which a session packs.
  kernels::Layer (*layer)(const NodeCall& call) = nullptr;
  Int8Rule (*int8)(const NodeCall& call) = nullptr;
  /// For dense bytes, channels-last if they are images. Without it, `forward` takes them.
  Kernel (*on_bytes)(const NodeCall& call) = nullptr;
  bool has_weights = false;  ///< Whether the inputs after the first have to be constants.
  int index_input = -1;      ///< The input that is int64.
  DTypeRule dtypes = DTypeRule::Floats;
};

// The rules of an op that has no others.
inline constexpr detail::SessionRules kPromotedDTypes = {.dtypes = DTypeRule::Promoted};
inline constexpr detail::SessionRules kAnyDTypes = {.dtypes = DTypeRule::Any};

/// What a graph's values may be. A `kCastOp` has the position of one as its setting "to".
inline constexpr std::array kGraphDTypes = {DType::Float32, DType::Int64, DType::Bool};

std::vector<const OpDef*> built_in_ops();
/// Null if there is none.
const OpDef* built_in_op(std::string_view name);

// The definitions that the passes over a graph look for.
extern const OpDef kAddOp;
extern const OpDef kMulOp;
extern const OpDef kReshapeOp;
extern const OpDef kUpsampleOp;
extern const OpDef kConvOp;
extern const OpDef kConvTransposeOp;
extern const OpDef kLinearOp;
/// A `Tensor::to` between floats, integers and bools.
extern const OpDef kCastOp;
/// Every activation. A graph keeps which it is in the node's stage.
extern const OpDef kIdentityOp;
/// A constant [1, ...], its second input, repeated for each sample of its first.
extern const OpDef kBatchedOp;

/// Computed at once, and not recorded.
Tensor activate_now(kernels::Activation activation, const Tensor& input);

/// What each file of ops defines.
using OpList = std::initializer_list<const OpDef*>;
extern const OpList kActivationOps, kArithmeticOps, kAttentionOps, kCatOps, kComparisonOps,
    kConvOps, kGroupNormOps, kIndexingOps, kMatmulOps, kPadOps, kPoolingOps, kPowOps, kReductionOps,
    kRemainderOps, kScanOps, kScatterOps, kSelectionOps, kSoftmaxOps, kUnaryOps, kUpsampleOps,
    kViewOps;

// Parts of definitions.

/// An axis of `input`, counted from the front. Throws if it is the batch's.
int sample_axis(std::int64_t axis, const Tensor& input);
std::vector<int> sample_axes(const Shape& axes, const Tensor& input);

/// The int8 rule of a layer, which can run in int8 only if its sums fit in 32 bits.
Int8Rule int8_layer(const NodeCall& call);

template <Tensor (*kFunction)(const Tensor&)>
Tensor of_one(const Tensors& in, const Settings& /*settings*/) {
  return kFunction(in[0]);
}

template <Tensor (*kFunction)(const Tensor&, const Tensor&)>
Tensor of_two(const Tensors& in, const Settings& /*settings*/) {
  return kFunction(in[0], in[1]);
}

template <Tensor (*kFunction)(const Tensor&, int)>
Tensor along_axis(const Tensors& in, const Settings& settings) {
  return kFunction(in[0], sample_axis(settings.number("axis"), in[0]));
}

template <std::size_t kSize>
struct OnnxType {
  constexpr OnnxType(const char (&name)[kSize]) { std::copy_n(name, kSize, text); }
  char text[kSize] = {};
};

/// One operator with the op's inputs, and its axis if it has one.
template <OnnxType kType>
std::string as_onnx(OnnxBuilder& onnx) {
  OnnxBuilder::Attributes attributes;
  if (onnx.settings().has("axis")) attributes["axis"] = onnx.settings().number("axis");
  return onnx.op(kType.text, onnx.inputs(), attributes);
}

}  // namespace linnet
