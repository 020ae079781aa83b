#pragma once

#include <cstdint>
#include <vector>

// Losses of a softmax over classes against one label for each pixel. Each pass reads the logits
// once, and stores no probabilities. T is float or double.
namespace linnet::kernels {

template <typename T>
struct LabelledLogits {
  const T* logits;  ///< [images, classes, pixels], or without `has_planes` [pixels, classes].
  const std::int64_t* labels;
  std::int64_t images;
  std::int64_t classes;
  std::int64_t pixels;
  bool has_planes;
  std::int64_t ignore_index;
};

/// A factor for each class: `own` at a pixel of that class, `other` at one of another, and 0 at
/// one that is ignored.
template <typename T>
struct ClassFactors {
  std::vector<T> own;
  std::vector<T> other;
};

/// For each pixel, the sum over classes of factor * -log(probability).
template <typename T>
void cross_entropy_forward(const LabelledLogits<T>& input, const ClassFactors<T>& factors,
                           T* losses);

/// `grad` has a value for each pixel, or with a `grad_stride` of 0 one for all. `result` is laid
/// out like the logits.
template <typename T>
void cross_entropy_backward(const LabelledLogits<T>& input, const ClassFactors<T>& factors,
                            const T* grad, std::int64_t grad_stride, T* result);

/// [2, classes]: each class's probability summed over its own pixels, and over all not ignored.
template <typename T>
std::vector<double> probability_sums(const LabelledLogits<T>& input);

/// The gradient of the sum of factor * probability.
template <typename T>
void probability_sums_backward(const LabelledLogits<T>& input, const ClassFactors<T>& factors,
                               T* result);

/// Some pixels with a row for each class, so that a vector's lanes are pixels however few the
/// classes are.
template <typename T>
struct ClassTile {
  T* values;
  T* labels;  ///< -1 where ignored.
  T* each;    ///< One more value for each pixel.
  std::int64_t classes;
  std::int64_t stride;
  std::int64_t width = 0;  ///< In whole vectors.
  const ClassFactors<T>* factors = nullptr;
  double* sums = nullptr;
};

}  // namespace linnet::kernels
