#pragma once

#include <linnet/tensor.h>

#include <cstdint>
#include <limits>
#include <optional>

namespace linnet {

/// A counter-based random number generator. Its numbers depend only on the constructor's
/// arguments, so those for one sample at one step are the same on any thread and after a resume.
/// It works with `std::shuffle` and the distributions of `<random>`, whose results, unlike those of
/// its own functions, differ between standard libraries.
class Generator {
 public:
  /// The type of the random bits that a call returns.
  using result_type = std::uint64_t;

  /// Starts the stream for this seed, training step and sample. Each triple has its own stream.
  explicit Generator(std::uint64_t seed, std::uint64_t step = 0, std::uint64_t sample = 0);

  /// Returns 64 random bits.
  std::uint64_t bits();
  /// Returns a number drawn uniformly from [low, high).
  double uniform(double low = 0, double high = 1);
  /// Returns a normally distributed number with mean 0 and standard deviation 1.
  double normal();
  /// Returns an integer drawn uniformly from [0, bound). Throws if `bound` is less than 1.
  std::int64_t below(std::int64_t bound);

  /// Returns 64 random bits, which is how `<random>` draws from a generator.
  result_type operator()() { return bits(); }
  /// Returns the smallest value that a call can return.
  static constexpr result_type min() { return 0; }
  /// Returns the largest value that a call can return.
  static constexpr result_type max() { return std::numeric_limits<result_type>::max(); }

 private:
  std::uint64_t key_;
  std::uint64_t counter_ = 0;
};

/// The process-wide random state behind weight initialisation, dropout, `rand` and `randn`.
struct RandomState {
  std::uint64_t seed = 0;  ///< The seed that `manual_seed` was last given.
  std::uint64_t step = 0;  ///< The number of draws that have been made since the seed was set.
};

/// Seeds the process-wide random state, so that later draws can be repeated.
void manual_seed(std::uint64_t seed);
/// Returns the process-wide random state, for `set_random_state` to restore later.
RandomState random_state();
/// Restores a process-wide random state that `random_state` returned.
void set_random_state(const RandomState& state);
/// Returns the process-wide random state and advances it by one step. A random op of your own can
/// seed a `Generator` with the result.
RandomState next_random_state();

/// Returns a floating-point tensor of this shape, drawn uniformly from [0, 1).
Tensor rand(const Shape& shape, DType dtype = DType::Float32);
/// Returns a floating-point tensor of this shape, drawn from the standard normal distribution.
Tensor randn(const Shape& shape, DType dtype = DType::Float32);
/// Returns a tensor of this shape with integers drawn uniformly from [low, high).
Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape, DType dtype = DType::Int64);

/// Returns numbers drawn uniformly from [0, 1), with the shape, layout and by default the dtype of
/// `other`.
Tensor rand_like(const Tensor& other, std::optional<DType> dtype = {});
/// Returns standard normal numbers, with the shape, layout and by default the dtype of `other`.
Tensor randn_like(const Tensor& other, std::optional<DType> dtype = {});
/// Returns integers drawn uniformly from [low, high), with the shape, layout and by default the
/// dtype of `other`.
Tensor randint_like(const Tensor& other, std::int64_t low, std::int64_t high,
                    std::optional<DType> dtype = {});

/// Returns the numbers 0, 1, ..., count - 1 in a random order, as int64 [count].
Tensor randperm(std::int64_t count);

}  // namespace linnet
