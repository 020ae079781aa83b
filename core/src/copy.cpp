// Copies, conversions and in-place writes.
#include <linnet/autograd.h>
#include <linnet/tensor.h>

#include <cmath>
#include <limits>
#include <tuple>
#include <type_traits>

#include "core/internal/check.h"
#include "core/internal/dispatch.h"
#include "core/internal/launch.h"
#include "core/internal/op_observer.h"
#include "core/internal/strided_loop.h"
#include "core/internal/strides.h"
#include "core/internal/tensor_impl.h"
#include "core/internal/transpose.h"

namespace linnet {
namespace {

/// As static_cast, but defined for every value: floats reach uint8 through int64, as in PyTorch.
template <typename To, typename From>
To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    const bool fits = std::abs(value) < From{0x1p63};
    return static_cast<To>(fits ? static_cast<std::int64_t>(value)
                                : std::numeric_limits<std::int64_t>::min());
  } else {
    return static_cast<To>(value);
  }
}

/// Updates kRows runs of a block side by side.
template <int kRows, typename To, typename From, typename Update>
void update_rows(const RunBlock& block, std::int64_t first, To* to, const From* from,
                 Update update) {
  const std::int64_t out_row = block.row_stride[0];
  const std::int64_t in_row = block.row_stride[1];
  To* const out = to + block.run.offset[0] + first * out_row;
  const From* const in = from + block.run.offset[1] + first * in_row;
  const std::int64_t count = block.run.count;
  const std::int64_t out_step = block.run.stride[0];
  const std::int64_t in_step = block.run.stride[1];
  if (kRows == 1 && out_step == 1 && in_step == 1) {
    for (std::int64_t i = 0; i < count; ++i) out[i] = update(out[i], in[i]);
    return;
  }
  if (std::is_floating_point_v<To> && kRows == 1 && out_step == 1 && in_step == 0) {
    const From value = *in;
    for (std::int64_t i = 0; i < count; ++i) out[i] = update(out[i], value);
    return;
  }
  for (std::int64_t i = 0; i < count; ++i) {
    for (int row = 0; row < kRows; ++row) {
      To& element = out[row * out_row + i * out_step];
      element = update(element, in[row * in_row + i * in_step]);
    }
  }
}

struct Assign {
  template <typename To, typename From>
  To operator()(const To& /*old*/, From value) const {
    return convert<To>(value);
  }
};

/// Copies four runs of floats whose sources lie side by side, as 4x4 squares in registers.
void transpose_rows(const RunBlock& block, std::int64_t first, float* to, const float* from) {
  const std::int64_t out_row = block.row_stride[0];
  const std::int64_t in_step = block.run.stride[1];
  const std::int64_t count = block.run.count;
  float* const out = to + block.run.offset[0] + first * out_row;
  const float* const in = from + block.run.offset[1] + first;
  for (std::int64_t next = 0; next < count; next += 4) {
    const std::int64_t i = std::min(next, count - 4);  // The last square may overlap another.
    transpose_square(in + i * in_step, in_step, out + i, out_row);
  }
}

/// destination = update(destination, source), where the source broadcasts.
template <typename To, typename From, typename Update>
void update_elements(const Tensor& destination, const Tensor& source, Update update) {
  const Shape& shape = destination.shape();
  StridedLoop loop(shape, {destination.strides(), *broadcast_strides(source, shape)});
  launch({source}, destination, [loop = std::move(loop), update](const KernelCall& call) {
    loop.for_each_block([&, to = call.out<To>(), from = call.in<From>(0)](const RunBlock& block) {
      std::int64_t row = 0;
      // In a transpose, neighbouring runs read the same cache lines.
      if (block.run.stride[1] > 1 && block.row_stride[1] == 1) {
        if constexpr (std::is_same_v<std::tuple<To, From, Update>,
                                     std::tuple<float, float, Assign>>) {
          const bool has_squares = block.run.stride[0] == 1 && block.run.count >= 4;
          for (; has_squares && row + 4 <= block.rows; row += 4)
            transpose_rows(block, row, to, from);
        }
        for (; row + 4 <= block.rows; row += 4) update_rows<4>(block, row, to, from, update);
      }
      for (; row < block.rows; ++row) update_rows<1>(block, row, to, from, update);
    });
  });
}

void copy_elements(const Tensor& destination, const Tensor& source) {
  with_element(destination.dtype(), [&]<typename To>() {
    with_element(source.dtype(), [&]<typename From>() {
      update_elements<To, From>(destination, source, Assign());
    });
  });
}

/// Checks an in-place op, and returns its source in a form that the write cannot disturb.
Tensor checked_source(std::string_view op, const Tensor& destination, const Tensor& source) {
  check_defined(op, "the tensor", destination);
  check_defined(op, "the source", source);
  if (grad_enabled() && (destination.requires_grad() || source.requires_grad())) {
    fail("{}: an in-place op cannot involve a tensor that needs a gradient, except under NoGrad",
         op);
  }
  if (!broadcast_strides(source, destination.shape())) {
    fail("{}: source {} does not broadcast to {}", op, source.shape(), destination.shape());
  }
  check_not_broadcast(op, destination);
  const auto& to = *impl_of(destination).storage;
  const auto& from = *impl_of(source).storage;
  const bool may_overlap = &to == &from || (to.exposed() && from.exposed());
  return may_overlap ? source.clone() : source;
}

Tensor scalar_tensor(double value) { return from_vector<double>({value}, {}); }

/// A recorded copy into `output`, whose gradient is a conversion back.
Tensor copy_op(std::string_view name, const Tensor& input, const Tensor& output) {
  Op op(name, kCopyOp, {input});
  copy_elements(output, input);
  return op.finish(output, {}, [dtype = input.dtype()](const BackwardContext& context) {
    return std::vector{context.grad().to(dtype)};
  });
}

}  // namespace

const OpDef kCopyOp = {.name = "copy"};

Tensor Tensor::contiguous(Layout layout) const {
  if (is_contiguous(layout)) return *this;
  return copy_op("contiguous", *this, empty(shape(), dtype(), layout));
}

Tensor Tensor::to(DType dtype) const {
  if (dtype == this->dtype()) return *this;
  return copy_op("to", *this, empty_like(*this, dtype));
}

Tensor Tensor::clone() const { return copy_op("clone", *this, empty_like(*this)); }

const Tensor& Tensor::copy_(const Tensor& source) const {
  copy_elements(*this, checked_source("copy_", *this, source));
  return *this;
}

const Tensor& Tensor::fill_(double value) const {
  copy_elements(*this, checked_source("fill_", *this, scalar_tensor(value)));
  return *this;
}

const Tensor& Tensor::add_(const Tensor& other, double alpha) const {
  const Tensor source = checked_source("add_", *this, other);
  const bool whole =
      !is_floating(source.dtype()) && std::abs(alpha) < 0x1p63 && alpha == std::trunc(alpha);
  if (dtype() == DType::Int64 && whole) {
    update_elements<std::int64_t, std::int64_t>(
        *this, source.to(dtype()),
        [scale = static_cast<std::uint64_t>(convert<std::int64_t>(alpha))](
            std::int64_t a, std::int64_t b) { return static_cast<std::int64_t>(a + scale * b); });
    return *this;
  }
  if (!is_floating(dtype())) {
    fail("add_: cannot add {} times {} values to a tensor of {}", alpha, source.dtype(), dtype());
  }
  with_floating(dtype(), [&]<typename T>() {
    update_elements<T, T>(*this, source.to(dtype()),
                          [scale = static_cast<T>(alpha)](T a, T b) { return a + scale * b; });
  });
  return *this;
}

const Tensor& Tensor::mul_(double factor) const {
  check_floating("mul_", "the tensor", *this);
  const Tensor source = checked_source("mul_", *this, scalar_tensor(factor)).to(dtype());
  with_floating(dtype(), [&]<typename T>() {
    update_elements<T, T>(*this, source, [](T a, T b) { return a * b; });
  });
  return *this;
}

}  // namespace linnet
