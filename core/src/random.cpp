#include <linnet/random.h>

#include <cmath>
#include <limits>
#include <mutex>
#include <numbers>

#include "core/internal/check.h"
#include "core/internal/dispatch.h"
#include "core/internal/parallel.h"
#include "core/internal/tensor_impl.h"
#include "core/src/fork.h"

namespace linnet {
namespace {

constexpr std::uint64_t kGoldenGamma = 0x9e3779b97f4a7c15;

/// SplitMix64's finaliser (Steele, Lea and Flood, 2014): a bijection that scrambles all bits.
std::uint64_t scramble(std::uint64_t value) {
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

std::uint64_t extend_key(std::uint64_t key, std::uint64_t part) {
  return scramble(key + (part + 1) * kGoldenGamma);
}

std::mutex random_mutex;
const LockedDuringFork<random_mutex> random_fork_lock;
RandomState global_random_state;

/// Each block of elements has its own stream, so the thread count cannot change the values.
template <typename T, typename Draw>
Tensor draw_tensor(const Shape& shape, Draw draw) {
  constexpr std::int64_t kBlock = 4096;
  Tensor tensor = empty(shape, dtype_of<T>);
  T* const values = write_pointer<T>(tensor);
  const std::int64_t count = tensor.numel();
  const RandomState state = next_random_state();
  parallel_for(ceil_div(count, kBlock), 1, [&](Range blocks) {
    for (std::int64_t block = blocks.begin; block < blocks.end; ++block) {
      Generator generator(state.seed, state.step, block);
      const std::int64_t end = std::min(count, (block + 1) * kBlock);
      for (std::int64_t i = block * kBlock; i < end; ++i) values[i] = draw(generator);
    }
  });
  return tensor;
}

void check_random_dtype(std::string_view op, DType dtype) {
  if (!is_floating(dtype)) fail("{}: the dtype is {}, but must be float32 or float64", op, dtype);
}

Tensor laid_out_like(const Tensor& other, const Tensor& values) {
  return other.is_contiguous() ? values : empty_like(other, values.dtype()).copy_(values);
}

}  // namespace

Generator::Generator(std::uint64_t seed, std::uint64_t step, std::uint64_t sample)
    : key_(extend_key(extend_key(extend_key(0, seed), step), sample)) {}

std::uint64_t Generator::bits() { return extend_key(key_, counter_++); }

double Generator::uniform(double low, double high) {
  return low + (high - low) * (static_cast<double>(bits() >> 11) * 0x1p-53);
}

double Generator::normal() {
  const double radius = std::sqrt(-2 * std::log(1 - uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

std::int64_t Generator::below(std::int64_t bound) {
  if (bound < 1) fail("Generator::below: the bound is {}, but must be at least 1", bound);
  const auto range = static_cast<std::uint64_t>(bound);
  // Draws from the last, partial repeat of the range would favour small values.
  std::uint64_t draw = bits();
  while (draw < (0 - range) % range) draw = bits();
  return static_cast<std::int64_t>(draw % range);
}

void manual_seed(std::uint64_t seed) { set_random_state({.seed = seed}); }

RandomState random_state() {
  const std::lock_guard lock(random_mutex);
  return global_random_state;
}

void set_random_state(const RandomState& state) {
  const std::lock_guard lock(random_mutex);
  global_random_state = state;
}

RandomState next_random_state() {
  const std::lock_guard lock(random_mutex);
  return {global_random_state.seed, global_random_state.step++};
}

Tensor rand(const Shape& shape, DType dtype) {
  check_random_dtype("rand", dtype);
  return with_floating(dtype, [&]<typename T>() {
    // Only as many bits as T holds, since rounding could reach 1.
    constexpr int kBits = std::numeric_limits<T>::digits;
    return draw_tensor<T>(shape, [](Generator& generator) {
      return static_cast<T>(generator.bits() >> (64 - kBits)) / (std::uint64_t{1} << kBits);
    });
  });
}

Tensor randn(const Shape& shape, DType dtype) {
  check_random_dtype("randn", dtype);
  return with_floating(dtype, [&]<typename T>() {
    return draw_tensor<T>(shape,
                          [](Generator& generator) { return static_cast<T>(generator.normal()); });
  });
}

Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape, DType dtype) {
  std::int64_t range = 0;
  if (__builtin_sub_overflow(high, low, &range) || range < 1) {
    fail("randint: [{}, {}) must hold from 1 to 2^63 - 1 values", low, high);
  }
  const auto draw = [&](Generator& generator) { return low + generator.below(range); };
  return draw_tensor<std::int64_t>(shape, draw).to(dtype);
}

Tensor rand_like(const Tensor& other, std::optional<DType> dtype) {
  return laid_out_like(other, rand(other.shape(), dtype.value_or(other.dtype())));
}

Tensor randn_like(const Tensor& other, std::optional<DType> dtype) {
  return laid_out_like(other, randn(other.shape(), dtype.value_or(other.dtype())));
}

Tensor randint_like(const Tensor& other, std::int64_t low, std::int64_t high,
                    std::optional<DType> dtype) {
  return laid_out_like(other, randint(low, high, other.shape(), dtype.value_or(other.dtype())));
}

Tensor randperm(std::int64_t count) {
  Tensor order = arange(count);
  auto* const values = write_pointer<std::int64_t>(order);
  const RandomState state = next_random_state();
  Generator generator(state.seed, state.step);
  for (std::int64_t i = count - 1; i > 0; --i) std::swap(values[i], values[generator.below(i + 1)]);
  return order;
}

}  // namespace linnet
