#include "ops/conv/expansion.h"

#include <linnet/arithmetic.h>
#include <linnet/indexing.h>
#include <linnet/matmul.h>
#include <linnet/reduction.h>
#include <linnet/runtime.h>
#include <linnet/view.h>

#include <string_view>
#include <utility>

#include "core/internal/profile_timer.h"
#include "core/internal/tensor_impl.h"
#include "ops/conv/convolve.h"
#include "ops/kernels/conv/expansion.h"

namespace linnet {
namespace {

constexpr std::string_view kAlgorithm = "expansion";
// A product this shallow takes about as long as writing its result to memory and reading it back.
constexpr std::int64_t kMostDepth = 24;
constexpr std::int64_t kLeastWidening = 3;
constexpr std::int64_t kWidestVector = 16;
// A variance that is a smaller share of its terms has lost too many digits.
constexpr double kLeastVarianceShare = 1e-2;

Shape output_shape(const ConvGeometry& geometry) {
  return {geometry.batch, geometry.out_channels, geometry.window.y.output,
          geometry.window.x.output};
}

/// A copy of a matrix, with zeros after each row.
Tensor in_whole_vectors(const Tensor& matrix, DType dtype) {
  const std::int64_t pitch = round_up(matrix.size(1), kWidestVector);
  return strided_view(zeros({matrix.size(0), pitch}, dtype), matrix.shape(), {pitch, 1})
      .copy_(matrix);
}

}  // namespace

bool Expansion::pays(const ConvPlan& plan, const Tensor& input, const Tensor& bias) {
  const ConvGeometry& geometry = plan.geometry;
  const kernels::ConvPhase& phase = plan.forward.phases[0];
  return geometry.algorithm == ConvAlgorithm::Pointwise && geometry.groups == 1 &&
         phase.lowering == kernels::Lowering::Identity && !geometry.mixed_precision &&
         !bias.defined() && input.dim() == 4 && geometry.in_channels <= kMostDepth &&
         geometry.out_channels >= kLeastWidening * geometry.in_channels &&
         geometry.batch * phase.pixels() * geometry.out_channels >= least_expansion &&
         fusion_enabled() && !impl_of(input).storage->exposed();
}

Expansion::Expansion(std::shared_ptr<const ConvPlan> plan, const Tensor& input,
                     const Tensor& weight)
    : plan_(std::move(plan)),
      input_(as_rows(input)),
      weight_(in_whole_vectors(strided_view(weight, {weight.size(1), weight.size(0)},
                                            {weight.strides()[1], weight.strides()[0]}),
                               weight.dtype())) {
  detail::ProfileTimer::note_work(kAlgorithm, 0);
}

Tensor Expansion::output_of(const std::shared_ptr<const Expansion>& expansion) {
  return pending_tensor(output_shape(expansion->plan_->geometry), expansion->input_, expansion);
}

std::shared_ptr<const Expansion> Expansion::behind(const Tensor& tensor) {
  auto found = std::dynamic_pointer_cast<const Expansion>(impl_of(tensor).storage->pending());
  return found && is_whole(tensor, output_shape(found->plan_->geometry)) ? found : nullptr;
}

kernels::Factors Expansion::factors() const {
  return {input_.prologue(), read_address(weight_), weight_.strides()[0]};
}

void Expansion::write(std::byte* destination) const {
  const kernels::Factors parts = factors();
  kernels::Epilogue epilogue = {destination, weight_.size(1)};
  kernels::convolve_by_gemm(plan_->forward,
                            {parts.rows, {0, parts.pitch, 1, 0, 0}, parts.weight, &epilogue});
}

const Expansion::InputMoments& Expansion::input_moments() const {
  std::call_once(has_input_moments_, [&] {
    const kernels::Covariance found = kernels::covariance_of(input_.rows(), input_.prologue());
    input_moments_ = {from_vector(found.mean),
                      from_vector(found.scatter, {weight_.size(0), weight_.size(0)})};
  });
  return input_moments_;
}

std::optional<kernels::ChannelSums> Expansion::moments() const {
  const auto& [mean, scatter] = input_moments();
  const Tensor weight = weight_.to(DType::Float64);
  const Tensor diagonal = strided_view(scatter, mean.shape(), {mean.numel() + 1});
  const std::vector<double> terms = matmul(diagonal, weight * weight).to_vector<double>();
  kernels::ChannelSums sums = {static_cast<double>(input_.rows()),
                               matmul(mean, weight).to_vector<double>(),
                               sum(matmul(scatter, weight) * weight, {0}).to_vector<double>()};
  detail::ProfileTimer::note_work(kAlgorithm, 0);
  for (std::size_t c = 0; c < terms.size(); ++c) {
    if (!(sums.second[c] >= kLeastVarianceShare * terms[c])) return std::nullopt;
  }
  return sums;
}

Expansion::NormGradient Expansion::norm_gradient(const Tensor& constants) const {
  const Tensor rows = reshape(constants.to(DType::Float64), {kernels::kConstantCount, -1});
  const Tensor centre = input_moments().mean.to(weight_.dtype()).to(DType::Float64);
  const Tensor slopes = weight_.to(DType::Float64) * rows[kernels::kScale];
  return {centre, rows[kernels::kGain], slopes,
          matmul(centre, slopes) - rows[kernels::kScale] * rows[kernels::kMean] +
              rows[kernels::kShift]};
}

Tensor Expansion::way_back(const NormGradient& gradient) const {
  const Tensor weight = weight_.to(DType::Float64);
  const Tensor rest = cat({gradient.slopes, unsqueeze(gradient.offset, 0)});
  return in_whole_vectors(cat({transpose(weight * gradient.gain, 0, 1), linear(rest, weight)}),
                          weight_.dtype());
}

Tensor Expansion::weight_gradient(const NormGradient& gradient, const std::vector<double>& products,
                                  const std::vector<double>& totals) const {
  const auto& [mean, scatter] = input_moments();
  const auto& [centre, gain, slopes, offset] = gradient;
  const Tensor centred = transpose(from_vector(products, {weight_.size(1), weight_.size(0)}), 0, 1);
  const Tensor other_totals =
      static_cast<double>(input_.rows()) * (matmul(mean - centre, slopes) + offset);
  return (centred + unsqueeze(centre, 1) * from_vector(totals)) * gain + matmul(scatter, slopes) +
         unsqueeze(mean, 1) * other_totals;
}

std::vector<Tensor> Expansion::backward(const BackwardContext& context) const {
  const Tensor& input = context.saved(0);
  const Tensor& weight = context.saved(1);
  const std::shared_ptr<const DeferredAffine> given = pending_affine(context.grad());
  const bool is_from_norm =
      given && given->gradient.defined() && behind(given->values).get() == this;
  const auto totals = is_from_norm ? known_gradient_totals(given->gradient) : std::nullopt;
  if (!totals) return convolve_backward(*plan_, context, context.grad(), input, weight);

  const NormGradient gradient = norm_gradient(given->constants);
  const Tensor centre = gradient.centre.to(input.dtype());
  kernels::ExpansionBackward call = {.rows = input_.rows(),
                                     .input = input_.prologue(),
                                     .centre = read_address(centre),
                                     .gradient = DeferredAffine(given->gradient).prologue(),
                                     .wants_products = context.needs_grad(1)};
  std::optional<RowOutput> input_gradient;
  Tensor back;
  if (context.needs_grad(0)) {
    input_gradient = RowOutput::for_input_gradient(context, input.shape(), input.dtype(),
                                                   pending_affine(input).get(), false);
    back = way_back(gradient);
    call.epilogue = &input_gradient->epilogue();
    call.weight = read_address(back);
    call.pitch = back.strides()[0];
  }
  const std::vector<double> products = kernels::expansion_backward(call);

  std::vector<Tensor> gradients(3);
  if (input_gradient) gradients[0] = input_gradient->finish();
  if (context.needs_grad(1)) {
    const Tensor matrix = transpose(weight_gradient(gradient, products, *totals), 0, 1);
    gradients[1] = empty_like(weight).copy_(reshape(matrix, weight.shape()));
  }
  detail::ProfileTimer::note_work(
      kAlgorithm,
      (int{context.needs_grad(0)} + int{context.needs_grad(1)}) * plan_->geometry.flops());
  return gradients;
}

}  // namespace linnet
