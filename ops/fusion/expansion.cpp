#include "ops/fusion/expansion.h"

#include <linnet/runtime.h>

#include <utility>

#include "core/internal/profile_timer.h"
#include "core/internal/tensor_impl.h"

namespace linnet {
namespace {

// A product this shallow takes about as long as writing its result to memory and reading it back.
constexpr std::int64_t kMostDepth = 24;
constexpr std::int64_t kLeastWidening = 3;
constexpr std::int64_t kWidestVector = 16;
// A variance that is a smaller share of its terms has lost too many digits.
constexpr double kLeastVarianceShare = 1e-2;

/// The small matrices are row-major, and in float64.
using SmallMatrix = std::vector<double>;

SmallMatrix small_matrix(const Tensor& tensor) {
  return tensor.to(DType::Float64).to_vector<double>();
}

/// [M, K] * [K, N], where K is `depth`.
SmallMatrix small_product(const SmallMatrix& left, const SmallMatrix& right, std::int64_t depth) {
  const std::int64_t rows = std::ssize(left) / depth;
  const std::int64_t columns = std::ssize(right) / depth;
  SmallMatrix product(rows * columns);
  for (std::int64_t i = 0; i < rows; ++i) {
    for (std::int64_t k = 0; k < depth; ++k) {
      const double factor = left[i * depth + k];
      for (std::int64_t j = 0; j < columns; ++j) {
        product[i * columns + j] += factor * right[k * columns + j];
      }
    }
  }
  return product;
}

/// Views the first two axes, swapped.
Tensor swapped_axes(const Tensor& matrix) {
  return strided_view(matrix, {matrix.size(1), matrix.size(0)},
                      {matrix.strides()[1], matrix.strides()[0]});
}

/// A copy of a matrix, with zeros after each row.
Tensor in_whole_vectors(const Tensor& matrix, DType dtype) {
  const std::int64_t pitch = round_up(matrix.size(1), kWidestVector);
  return strided_view(zeros({matrix.size(0), pitch}, dtype), matrix.shape(), {pitch, 1})
      .copy_(matrix);
}

}  // namespace

bool Expansion::pays(const kernels::ConvPass& pass, const Tensor& input) {
  const kernels::ConvPhase& phase = pass.phases[0];
  return pass.groups == 1 && phase.lowering == kernels::Lowering::Identity &&
         pass.precision == Precision::Float32 && input.dim() == 4 &&
         pass.source_channels <= kMostDepth &&
         pass.target_channels >= kLeastWidening * pass.source_channels &&
         pass.batch * phase.pixels() * pass.target_channels >= least_expansion &&
         fusion_enabled() && !impl_of(input).storage->exposed();
}

Tensor Expansion::of(const kernels::ConvPass& pass, const Tensor& input, const Tensor& weight) {
  const auto expansion = std::make_shared<const Expansion>(pass, input, weight);
  detail::ProfileTimer::note_work(kName, 0);
  return pending_tensor(expansion->shape(), expansion->input_, expansion);
}

std::shared_ptr<const Expansion> Expansion::behind(const Tensor& tensor) {
  auto found = std::dynamic_pointer_cast<const Expansion>(impl_of(tensor).storage->pending());
  return found && is_whole(tensor, found->shape()) ? found : nullptr;
}

Expansion::Expansion(kernels::ConvPass pass, const Tensor& input, const Tensor& weight)
    : pass_(std::move(pass)),
      input_(as_rows(input)),
      weight_(in_whole_vectors(swapped_axes(weight), weight.dtype())) {}

Shape Expansion::shape() const {
  return {pass_.batch, pass_.target_channels, pass_.phases[0].y.output, pass_.phases[0].x.output};
}

kernels::Factors Expansion::factors() const {
  return {input_.prologue(), read_address(weight_), weight_.strides()[0]};
}

void Expansion::write(std::byte* destination) const {
  const kernels::Factors parts = factors();
  kernels::Epilogue epilogue = {destination, weight_.size(1)};
  kernels::convolve_by_gemm(pass_,
                            {parts.rows, {0, parts.pitch, 1, 0, 0}, parts.weight, &epilogue});
}

const kernels::Covariance& Expansion::covariance() const {
  std::call_once(has_covariance_,
                 [&] { covariance_ = kernels::covariance_of(input_.rows(), input_.prologue()); });
  return covariance_;
}

std::optional<kernels::ChannelSums> Expansion::moments() const {
  const auto& [mean, scatter] = covariance();
  const std::int64_t inputs = pass_.source_channels;
  const std::int64_t wide = pass_.target_channels;
  const SmallMatrix weight = small_matrix(weight_);
  const SmallMatrix scattered = small_product(scatter, weight, inputs);
  kernels::ChannelSums sums = {static_cast<double>(input_.rows()),
                               small_product(mean, weight, inputs), std::vector<double>(wide)};
  detail::ProfileTimer::note_work(kName, 0);
  for (std::int64_t o = 0; o < wide; ++o) {
    double terms = 0;
    for (std::int64_t c = 0; c < inputs; ++c) {
      const double w = weight[c * wide + o];
      sums.second[o] += scattered[c * wide + o] * w;
      terms += scatter[c * inputs + c] * w * w;
    }
    if (!(sums.second[o] >= kLeastVarianceShare * terms)) return std::nullopt;
  }
  return sums;
}

std::optional<ExpansionGradient> ExpansionGradient::of(const Expansion* expansion,
                                                       const Tensor& gradient) {
  const auto given = expansion != nullptr ? pending_affine(gradient) : nullptr;
  if (!given || !given->gradient.defined() || Expansion::behind(given->values).get() != expansion) {
    return std::nullopt;
  }
  return ExpansionGradient(*expansion, *given);
}

ExpansionGradient::ExpansionGradient(const Expansion& expansion, const DeferredAffine& given)
    : expansion_(expansion),
      gradient_(given.gradient),
      centre_(from_vector(expansion.covariance().mean).to(gradient_.dtype())) {
  const std::int64_t inputs = expansion.pass_.source_channels;
  const std::int64_t wide = expansion.pass_.target_channels;
  const SmallMatrix constants = small_matrix(given.constants);
  const SmallMatrix centre = small_matrix(centre_);
  const SmallMatrix weight = small_matrix(swapped_axes(expansion.weight_));  // [O, C]
  SmallMatrix gained(weight.size());
  gain_.resize(wide);
  slopes_.resize((inputs + 1) * wide);
  for (std::int64_t o = 0; o < wide; ++o) {
    const double scale = constants[kernels::kScale * wide + o];
    gain_[o] = constants[kernels::kGain * wide + o];
    double at_centre = 0;
    for (std::int64_t c = 0; c < inputs; ++c) {
      gained[o * inputs + c] = weight[o * inputs + c] * gain_[o];
      slopes_[c * wide + o] = weight[o * inputs + c] * scale;
      at_centre += centre[c] * slopes_[c * wide + o];
    }
    slopes_[inputs * wide + o] = at_centre - scale * constants[kernels::kMean * wide + o] +
                                 constants[kernels::kShift * wide + o];
  }
  weight_ = from_vector(gained, {wide, inputs, 1, 1}).to(gradient_.dtype());
  way_back_ = in_whole_vectors(
      from_vector(small_product(slopes_, weight, wide), {inputs + 1, inputs}), gradient_.dtype());
}

kernels::PartnerTerm ExpansionGradient::partner_term() const {
  return {read_address(centre_), read_address(way_back_), way_back_.strides()[0]};
}

Tensor ExpansionGradient::weight_gradient(const Tensor& products) const {
  const auto& [mean, scatter] = expansion_.covariance();
  const std::int64_t inputs = std::ssize(mean);
  const std::int64_t wide = std::ssize(gain_);
  const SmallMatrix centre = small_matrix(centre_);
  // This is transpose(x) * [x - centre, 1], which the covariance gives without a pass.
  const auto rows = static_cast<double>(expansion_.input_.rows());
  SmallMatrix moments(inputs * (inputs + 1));
  for (std::int64_t i = 0; i < inputs; ++i) {
    for (std::int64_t j = 0; j < inputs; ++j) {
      moments[i * (inputs + 1) + j] =
          scatter[i * inputs + j] + rows * mean[i] * (mean[j] - centre[j]);
    }
    moments[i * (inputs + 1) + inputs] = rows * mean[i];
  }
  const SmallMatrix from_slopes = small_product(moments, slopes_, inputs + 1);  // [C, O]
  const std::vector<double> totals = gradient_totals(DeferredAffine(gradient_));
  SmallMatrix result = small_matrix(products);
  for (std::int64_t o = 0; o < wide; ++o) {
    for (std::int64_t c = 0; c < inputs; ++c) {
      double& value = result[o * inputs + c];
      value = (value + centre[c] * totals[o]) * gain_[o] + from_slopes[c * wide + o];
    }
  }
  return from_vector(result, products.shape()).to(products.dtype());
}

}  // namespace linnet
