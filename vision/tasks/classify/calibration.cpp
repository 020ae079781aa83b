#include "vision/tasks/classify/calibration.h"

#include <linnet/arithmetic.h>
#include <linnet/reduction.h>

#include <algorithm>
#include <cmath>

#include "vision/model/internal/inference.h"
#include "vision/tasks/classify/classify.h"

namespace linnet::classify {
namespace {

// An image's row holds a Guess, then the true class's logit, and then the log-sum-exp at each
// temperature. The largest logit has been subtracted from all of them.
constexpr std::size_t kTrueLogit = 3;
constexpr std::size_t kFirstSum = 4;
constexpr int kTemperatures = 49;
// The threshold rejects this share of the validation images that were answered correctly.
constexpr double kRightAnswersRejected = 0.05;

/// Returns a temperature of the grid, which runs from 1/8 to 8 in steps of 9%.
double temperature_at(int place) { return std::exp2(place / 8.0 - 3); }

}  // namespace

void add_calibration_terms(const Tensor& logits, std::int64_t dataset_size,
                           std::vector<std::vector<double>>& rows) {
  // The floor keeps a logit of minus infinity out of the mean.
  const Tensor gaps = clamp(logits - max(logits, 1, /*keepdim=*/true), -1000, {});
  const std::vector values = rows_of(gaps);
  const std::vector means = mean(gaps, 1).to_vector<double>();
  // As in Platt's scaling, no label is taken as certain. A few images that are all answered
  // correctly would otherwise drive the temperature to zero.
  const double doubt = 1 / static_cast<double>(dataset_size + 2);
  for (std::size_t i = 0; i < rows.size(); ++i)
    rows[i].push_back((1 - doubt) * values[i][static_cast<std::size_t>(rows[i][0])] +
                      doubt * means[i]);
  for (int place = 0; place < kTemperatures; ++place) {
    const std::vector sums = logsumexp(gaps / temperature_at(place), 1).to_vector<double>();
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i].push_back(sums[i]);
  }
}

Confidence calibrate(std::vector<ImageScore>& images) {
  std::vector<double> losses;
  for (int place = 0; place < kTemperatures; ++place) {
    const double temperature = temperature_at(place);
    // A standard normal prior on the temperature's logarithm breaks ties that the images leave.
    double& loss = losses.emplace_back(std::pow(std::log(temperature), 2) / 2);
    for (const ImageScore& image : images)
      loss += image.values[kFirstSum + place] - image.values[kTrueLogit] / temperature;
  }
  const auto best = static_cast<int>(std::ranges::min_element(losses) - losses.begin());

  std::vector<double> when_right;
  for (ImageScore& image : images) {
    image.values = {image.values[0], image.values[1], std::exp(-image.values[kFirstSum + best])};
    if (const Guess guess(image); guess.predicted == guess.label)
      when_right.push_back(guess.probability);
  }
  if (when_right.empty()) return {temperature_at(best)};
  std::ranges::sort(when_right);
  const auto place =
      static_cast<std::size_t>(kRightAnswersRejected * static_cast<double>(when_right.size()));
  return {temperature_at(best), when_right[place]};
}

}  // namespace linnet::classify
