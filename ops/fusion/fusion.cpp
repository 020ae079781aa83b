#include "ops/fusion/fusion.h"

#include <linnet/runtime.h>

#include <utility>

#include "core/internal/bfloat16.h"
#include "core/internal/strides.h"
#include "core/internal/tape.h"
#include "core/internal/tensor_impl.h"
#include "ops/fusion/expansion.h"
#include "ops/kernels/tile/rows.h"

namespace linnet {
namespace {

struct GatheredSums final : Summary {
  Shape shape;
  kernels::Gather kind = kernels::Gather::Nothing;
  Tensor constants;  // For gradient sums, those of their batch norm, if there is one.
  kernels::ChannelSums sums;
};

/// Float32 values that are kept in bfloat16 until some reader needs them otherwise.
struct BFloat16Rows final : Pending {
  explicit BFloat16Rows(const Shape& dimensions)
      : shape(dimensions),
        rows(std::make_shared<Buffer>(element_count(shape) * sizeof(BFloat16))) {}

  void write(std::byte* destination) const override {
    kernels::Epilogue epilogue = {destination, shape[1]};
    kernels::transfer_rows(element_count(shape) / shape[1],
                           {.channels = shape[1], .values = rows->data(), .bfloat16_values = rows},
                           epilogue);
  }

  Shape shape;
  std::shared_ptr<const Buffer> rows;
};

Tensor tensor_over(const Shape& shape, DType dtype, std::shared_ptr<const Pending> pending) {
  return detail::TensorAccess::wrap(
      {std::make_shared<Storage>(element_count(shape) * size_of(dtype), std::move(pending)), dtype,
       shape, strides_for(shape, Layout::ChannelsLast), 0, false, nullptr});
}

/// Null unless the tensor is the whole of a storage that is in bfloat16.
std::shared_ptr<const Buffer> bfloat16_rows(const Tensor& tensor) {
  if (!tensor.defined()) return nullptr;
  const auto stored =
      std::dynamic_pointer_cast<const BFloat16Rows>(impl_of(tensor).storage->pending());
  return stored && is_whole(tensor, stored->shape) ? stored->rows : nullptr;
}

std::shared_ptr<const GatheredSums> gathered_with(const Tensor& tensor, kernels::Gather kind) {
  auto known = std::dynamic_pointer_cast<const GatheredSums>(impl_of(tensor).storage->summary());
  return known && known->kind == kind && is_whole(tensor, known->shape) ? known : nullptr;
}

/// If the tensor is some of the channels of channels-last images, their number; otherwise 0.
std::int64_t channels_around(const Tensor& tensor) {
  if (tensor.dim() != 4 || tensor.is_contiguous(Layout::ChannelsLast)) return 0;
  Shape whole = tensor.shape();
  whole[1] = tensor.strides()[3];
  const bool is_slice =
      whole[1] > tensor.size(1) &&
      same_strides(tensor.shape(), tensor.strides(), strides_for(whole, Layout::ChannelsLast));
  return is_slice ? whole[1] : 0;
}

}  // namespace

kernels::Prologue DeferredAffine::prologue() const {
  const auto bfloat16_values = bfloat16_rows(values);
  const auto bfloat16_gradient = bfloat16_rows(gradient);
  return {values.dtype(),
          values.size(1),
          bfloat16_values ? bfloat16_values->data() : read_address(expansion ? Tensor() : values),
          read_address(constants),
          bfloat16_gradient ? bfloat16_gradient->data() : read_address(gradient),
          activation,
          bfloat16_values,
          bfloat16_gradient,
          read_address(gates),
          gates.defined() ? rows() / values.size(0) : 0,
          expansion ? std::make_shared<kernels::Factors>(expansion->factors()) : nullptr,
          whole_channels};
}

std::int64_t DeferredAffine::rows() const {
  return values.size(1) == 0 ? 0 : values.numel() / values.size(1);
}

void DeferredAffine::write(std::byte* destination) const {
  kernels::Epilogue epilogue = {destination, values.size(1)};
  kernels::transfer_rows(rows(), prologue(), epilogue);
}

bool is_whole(const Tensor& tensor, const Shape& shape) {
  return impl_of(tensor).offset == 0 && tensor.shape() == shape &&
         tensor.is_contiguous(Layout::ChannelsLast);
}

Tensor pending_tensor(const Shape& shape, const DeferredAffine& source,
                      std::shared_ptr<const Pending> pending) {
  Tensor tensor = tensor_over(shape, source.values.dtype(), std::move(pending));
  for (const Tensor& part : {source.values, source.gradient}) {
    if (!part.defined()) continue;
    Storage& backing = *impl_of(part).storage;
    // So that deferred values make no long chains.
    if (!bfloat16_rows(part) && !Expansion::behind(part)) backing.materialise();
    backing.add_dependent(impl_of(tensor).storage);
  }
  return tensor;
}

std::shared_ptr<const DeferredAffine> pending_affine(const Tensor& tensor) {
  auto affine = std::dynamic_pointer_cast<const DeferredAffine>(impl_of(tensor).storage->pending());
  return affine && is_whole(tensor, affine->values.shape()) ? affine : nullptr;
}

bool reads_best_as_rows(const Tensor& tensor) {
  return pending_affine(tensor) || bfloat16_rows(tensor);
}

DeferredAffine as_rows(const Tensor& tensor) {
  if (const auto affine = pending_affine(tensor)) return *affine;
  if (tensor.is_contiguous(Layout::ChannelsLast)) return DeferredAffine(tensor);
  return DeferredAffine(tensor.detach().contiguous(Layout::ChannelsLast));
}

DeferredAffine as_rows_or_factors(const Tensor& tensor) {
  DeferredAffine rows = as_rows(tensor);
  if (!rows.gradient.defined() && !rows.gates.defined())
    rows.expansion = Expansion::behind(rows.values);
  return rows;
}

DeferredAffine as_rows_or_slice(const Tensor& tensor) {
  const std::int64_t whole_channels = channels_around(tensor);
  if (whole_channels == 0) return as_rows(tensor);
  DeferredAffine rows(tensor);
  rows.whole_channels = whole_channels;
  return rows;
}

Tensor defer(const DeferredAffine& affine) {
  Tensor deferred =
      pending_tensor(affine.values.shape(), affine, std::make_shared<DeferredAffine>(affine));
  const auto is_exposed = [](const Tensor& part) {
    return part.defined() && impl_of(part).storage->exposed();
  };
  if (!fusion_enabled() || is_exposed(affine.values) || is_exposed(affine.gradient))
    impl_of(deferred).storage->materialise();
  return deferred;
}

void write_channels(const DeferredAffine& rows, const Tensor& output, std::int64_t first_channel) {
  kernels::Epilogue epilogue = {write_address(output), output.size(1)};
  kernels::transfer_rows(rows.rows(), rows.prologue(), epilogue, first_channel);
}

kernels::ChannelSums gather_rows(const DeferredAffine& rows, kernels::Gather gather,
                                 const kernels::Prologue& input) {
  kernels::Epilogue epilogue = {.channels = rows.values.size(1), .gather = gather, .input = input};
  kernels::transfer_rows(rows.rows(), rows.prologue(), epilogue);
  return epilogue.total();
}

std::optional<kernels::ChannelSums> known_moments(const Tensor& tensor) {
  if (const auto expansion = Expansion::behind(tensor)) return expansion->moments();
  const auto known = gathered_with(tensor, kernels::Gather::Moments);
  return known ? std::optional(known->sums) : std::nullopt;
}

std::optional<kernels::ChannelSums> known_gradient_sums(const Tensor& gradient,
                                                        const Tensor& constants) {
  const auto known = gathered_with(gradient, kernels::Gather::GradientSums);
  const bool is_of_norm = known && known->constants.defined() &&
                          impl_of(known->constants).storage == impl_of(constants).storage;
  return is_of_norm ? std::optional(known->sums) : std::nullopt;
}

std::vector<double> gradient_totals(const DeferredAffine& gradient) {
  const auto known = gathered_with(gradient.values, kernels::Gather::GradientSums);
  const bool is_plain = !gradient.constants.defined() && !gradient.gates.defined() &&
                        gradient.activation.is_identity();
  if (known && is_plain) return known->sums.first;
  return gather_rows(gradient, kernels::Gather::Totals).first;
}

RowOutput::RowOutput(const Shape& shape, DType dtype, bool allows_bfloat16)
    : epilogue_{nullptr, shape[1]} {
  // With fewer channels or one pixel, the next op is likely to want another layout.
  constexpr std::int64_t kLeastChannels = 8;
  epilogue_.in_bfloat16 = allows_bfloat16 && dtype == DType::Float32 &&
                          shape[1] >= kLeastChannels && element_count(shape) > shape[0] * shape[1];
  if (epilogue_.in_bfloat16) {
    const auto stored = std::make_shared<BFloat16Rows>(shape);
    tensor_ = tensor_over(shape, dtype, stored);
    epilogue_.values = stored->rows->data();
  } else {
    tensor_ = empty(shape, dtype, Layout::ChannelsLast);
    epilogue_.values = write_address(tensor_);
    // A tensor this large has left the caches before it is read.
    constexpr std::int64_t kLeastStreamedValues = 4 << 20;
    constexpr std::int64_t kLineValues = 16;
    epilogue_.streams = dtype == DType::Float32 && shape[1] % kLineValues == 0 &&
                        tensor_.numel() >= kLeastStreamedValues;
  }
}

RowOutput RowOutput::for_input_gradient(const BackwardContext& context, const Shape& shape,
                                        DType dtype, const DeferredAffine* affine,
                                        bool allows_bfloat16) {
  Tensor& earlier = earlier_gradient(context, 0);
  const bool adds = fusion_enabled() && earlier.defined() && shape.size() == 4 &&
                    earlier.shape() == shape &&
                    (earlier.is_contiguous(Layout::ChannelsLast) || channels_around(earlier) > 0);
  const Tensor addend = adds ? std::exchange(earlier, {}) : Tensor();
  const bool passes_back = affine != nullptr && claim_backward_fusion(context, 0);
  // A sum that goes on along a residual path is not rounded at each block.
  RowOutput output(shape, dtype,
                   allows_bfloat16 && is_whole_gradient(context, 0) && (passes_back || !adds));
  if (adds) output.add(as_rows_or_slice(addend));
  if (passes_back) output.pass_back_through(*affine);
  return output;
}

void RowOutput::add(const DeferredAffine& addend) {
  addend_ = addend;
  epilogue_.addend = addend_->prologue();
}

void RowOutput::gather_moments() {
  if (fusion_enabled()) epilogue_.gather = kernels::Gather::Moments;
}

void RowOutput::pass_back_through(const DeferredAffine& input) {
  input_ = input;
  epilogue_.gather = kernels::Gather::GradientSums;
  epilogue_.input = input_->prologue();
}

Tensor RowOutput::finish() {
  if (epilogue_.gather != kernels::Gather::Nothing) {
    auto gathered = std::make_shared<GatheredSums>();
    gathered->shape = tensor_.shape();
    gathered->kind = epilogue_.gather;
    if (input_) gathered->constants = input_->constants;
    gathered->sums = epilogue_.total();
    impl_of(tensor_).storage->set_summary(std::move(gathered));
  }
  return std::move(tensor_);
}

}  // namespace linnet
