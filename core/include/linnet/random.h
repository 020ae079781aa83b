#pragma once

#include <linnet/tensor.h>

#include <cstdint>

namespace linnet {

/// A counter-based stream of random numbers. It depends on its key alone, so the numbers for one
/// sample at one step are the same on any thread and after a resume.
class Generator {
 public:
  explicit Generator(std::uint64_t seed, std::uint64_t step = 0, std::uint64_t sample = 0);

  std::uint64_t bits();
  double uniform(double low = 0, double high = 1);  ///< In [low, high).
  double normal();
  std::int64_t below(std::int64_t bound);  ///< In [0, bound).

 private:
  std::uint64_t key_;
  std::uint64_t counter_ = 0;
};

/// The process-wide state behind initialisation, dropout and the functions below.
struct RandomState {
  std::uint64_t seed = 0;
  std::uint64_t step = 0;  ///< How many draws have been made since the seed was set.
};

void manual_seed(std::uint64_t seed);
RandomState random_state();
void set_random_state(const RandomState& state);
/// Returns the state and advances it by one step: the key for a draw of any size.
RandomState next_random_state();

Tensor rand(const Shape& shape, DType dtype = DType::Float32);   ///< Uniform in [0, 1).
Tensor randn(const Shape& shape, DType dtype = DType::Float32);  ///< Standard normal.
/// Whole numbers in [low, high).
Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape, DType dtype = DType::Int64);

/// 0, 1, ..., count - 1 in a random order, as int64.
Tensor randperm(std::int64_t count);

}  // namespace linnet
