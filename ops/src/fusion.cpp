#include "ops/src/fusion.h"

#include <linnet/runtime.h>

#include <utility>

#include "core/src/strides.h"
#include "core/src/tape.h"
#include "core/src/tensor_impl.h"
#include "ops/src/kernels/bfloat16.h"
#include "ops/src/kernels/rows.h"

namespace linnet {
namespace {

struct GatheredSums final : Summary {
  Shape shape;
  Tensor constants;  // Of the batch norm whose gradient sums these are; none for moments.
  kernels::ChannelSums sums;
};

/// Float32 values that are kept in bfloat16 until some reader needs them otherwise.
struct NarrowRows final : Pending {
  explicit NarrowRows(const Shape& dimensions)
      : shape(dimensions),
        rows(std::make_shared<Buffer>(element_count(shape) * sizeof(kernels::BFloat16))) {}

  void write(std::byte* destination) const override {
    kernels::Sink sink = {destination, shape[1]};
    kernels::transfer_rows(element_count(shape) / shape[1],
                           {.channels = shape[1], .values = rows->data(), .narrow_values = rows},
                           nullptr, sink);
  }

  Shape shape;
  std::shared_ptr<const Buffer> rows;
};

Tensor pending_tensor(const Shape& shape, DType dtype, std::shared_ptr<const Pending> pending) {
  return detail::TensorAccess::wrap(
      {std::make_shared<Storage>(element_count(shape) * size_of(dtype), std::move(pending)), dtype,
       shape, strides_for(shape, Layout::ChannelsLast), 0, false, nullptr});
}

/// Whether `tensor` shows its storage just as a channels-last tensor of this shape wrote it.
bool is_whole(const Tensor& tensor, const Shape& shape) {
  return impl_of(tensor).offset == 0 && tensor.shape() == shape &&
         tensor.is_contiguous(Layout::ChannelsLast);
}

/// Null unless the tensor is the whole of a storage that is in bfloat16.
std::shared_ptr<const Buffer> narrow_rows(const Tensor& tensor) {
  if (!tensor.defined()) return nullptr;
  const auto narrow =
      std::dynamic_pointer_cast<const NarrowRows>(impl_of(tensor).storage->pending());
  return narrow && is_whole(tensor, narrow->shape) ? narrow->rows : nullptr;
}

std::optional<kernels::ChannelSums> known_sums(const Tensor& tensor, const Tensor& constants) {
  const auto storage_of = [](const Tensor& t) {
    return t.defined() ? impl_of(t).storage : nullptr;
  };
  const auto known = std::dynamic_pointer_cast<const GatheredSums>(storage_of(tensor)->summary());
  if (!known || !is_whole(tensor, known->shape) ||
      storage_of(known->constants) != storage_of(constants)) {
    return std::nullopt;
  }
  return known->sums;
}

std::int64_t offset_in_bytes(const Tensor& tensor) {
  return impl_of(tensor).offset * static_cast<std::int64_t>(size_of(tensor.dtype()));
}

}  // namespace

const void* read_address(const Tensor& tensor) {
  return tensor.defined() ? impl_of(tensor).storage->read() + offset_in_bytes(tensor) : nullptr;
}

void* write_address(const Tensor& tensor) {
  return tensor.defined() ? impl_of(tensor).storage->write() + offset_in_bytes(tensor) : nullptr;
}

kernels::Source Recipe::source() const {
  const auto narrow_values = narrow_rows(values);
  const auto narrow_gradient = narrow_rows(gradient);
  return {values.dtype(),
          values.size(1),
          narrow_values ? narrow_values->data() : read_address(values),
          read_address(constants),
          narrow_gradient ? narrow_gradient->data() : read_address(gradient),
          activation,
          narrow_values,
          narrow_gradient};
}

std::int64_t Recipe::rows() const {
  return values.size(1) == 0 ? 0 : values.numel() / values.size(1);
}

void Recipe::write(std::byte* destination) const {
  kernels::Sink sink = {destination, values.size(1)};
  kernels::transfer_rows(rows(), source(), nullptr, sink);
}

std::shared_ptr<const Recipe> pending_recipe(const Tensor& tensor) {
  auto recipe = std::dynamic_pointer_cast<const Recipe>(impl_of(tensor).storage->pending());
  return recipe && is_whole(tensor, recipe->values.shape()) ? recipe : nullptr;
}

bool reads_best_as_rows(const Tensor& tensor) {
  return pending_recipe(tensor) || narrow_rows(tensor);
}

Recipe as_rows(const Tensor& tensor) {
  if (const auto recipe = pending_recipe(tensor)) return *recipe;
  return Recipe(tensor.detach().contiguous(Layout::ChannelsLast));
}

Tensor defer(const Recipe& recipe) {
  const Tensor& values = recipe.values;
  Tensor deferred =
      pending_tensor(values.shape(), values.dtype(), std::make_shared<Recipe>(recipe));
  const std::shared_ptr<Storage>& storage = impl_of(deferred).storage;
  bool can_wait = fusion_enabled();
  for (const Tensor& part : {values, recipe.gradient}) {
    if (!part.defined()) continue;
    Storage& backing = *impl_of(part).storage;
    if (!narrow_rows(part)) backing.read();  // So that recipes never chain.
    backing.add_dependent(storage);
    can_wait = can_wait && !backing.exposed();
  }
  if (!can_wait) storage->read();
  return deferred;
}

kernels::ChannelSums gather_rows(const Recipe& rows, kernels::Gather gather,
                                 const kernels::Source& input) {
  kernels::Sink sink = {.channels = rows.values.size(1), .gather = gather, .input = input};
  kernels::transfer_rows(rows.rows(), rows.source(), nullptr, sink);
  return sink.total();
}

std::optional<kernels::ChannelSums> known_moments(const Tensor& tensor) {
  return known_sums(tensor, {});
}

std::optional<kernels::ChannelSums> known_gradient_sums(const Tensor& gradient,
                                                        const Tensor& constants) {
  return known_sums(gradient, constants);
}

RowOutput::RowOutput(const Shape& shape, DType dtype, bool may_narrow) : sink_{nullptr, shape[1]} {
  // With fewer channels or one pixel, the next op is likely to want another layout.
  constexpr std::int64_t kLeastChannels = 8;
  sink_.narrow = may_narrow && dtype == DType::Float32 && shape[1] >= kLeastChannels &&
                 element_count(shape) > shape[0] * shape[1];
  if (sink_.narrow) {
    const auto narrow = std::make_shared<NarrowRows>(shape);
    tensor_ = pending_tensor(shape, dtype, narrow);
    sink_.values = narrow->rows->data();
  } else {
    tensor_ = empty(shape, dtype, Layout::ChannelsLast);
    sink_.values = write_address(tensor_);
  }
}

void RowOutput::gather_moments() {
  if (fusion_enabled()) sink_.gather = kernels::Gather::Moments;
}

void RowOutput::pass_back_through(const Recipe& input) {
  input_ = input;
  sink_.gather = kernels::Gather::GradientSums;
  sink_.input = input_->source();
}

void RowOutput::fuse_backward(const BackwardContext& context, const Tensor& input) {
  const auto recipe = pending_recipe(input);
  if (recipe && claim_backward_fusion(context, 0)) pass_back_through(*recipe);
}

Tensor RowOutput::finish() {
  if (sink_.gather == kernels::Gather::Moments || (input_ && input_->constants.defined())) {
    auto gathered = std::make_shared<GatheredSums>();
    gathered->shape = tensor_.shape();
    if (input_) gathered->constants = input_->constants;
    gathered->sums = sink_.total();
    impl_of(tensor_).storage->set_summary(std::move(gathered));
  }
  return std::move(tensor_);
}

}  // namespace linnet
