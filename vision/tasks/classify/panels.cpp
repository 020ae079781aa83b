#include "vision/tasks/panels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "vision/tasks/classify/classify.h"

namespace linnet::classify {
namespace {

// A larger matrix is nearly all zeros, and the list of pairs says the same in less room.
constexpr std::size_t kMostClassesInMatrix = 20;

std::string confusion_matrix(const TaskScores& scores) {
  const std::size_t classes = scores.per_class.size();
  std::string table = R"(<section><h2>Confusion</h2><table class="confusion"><thead><tr>)"
                      "<th><small>true &darr;<br>predicted &rarr;</small>";
  for (const ClassScores& each : scores.per_class)
    table += fmt::format("<th><span>{}</span>", html::escape(each.name));
  table += "<tbody>";
  for (std::size_t label = 0; label < classes; ++label) {
    table += "\n<tr>" + html::name_cell(scores.per_class[label].name);
    const auto images = static_cast<double>(scores.per_class[label].images);
    for (std::size_t predicted = 0; predicted < classes; ++predicted) {
      const std::int64_t count = scores.count(label, predicted);
      table += count == 0
                   ? "<td>&middot;"
                   : fmt::format(R"html(<td style="background:rgba({},{:.2f})">{})html",
                                 label == predicted ? "42,111,201" : "217,95,36",
                                 0.6 * std::sqrt(static_cast<double>(count) / images), count);
    }
  }
  return table + "</table></section>\n";
}

}  // namespace

std::string classifier_panels(const ReportInput& input) {
  const TaskScores& scores = input.scores;
  std::vector<double> images(scores.per_class.size());
  std::ranges::transform(scores.per_class, images.begin(),
                         [](const ClassScores& each) { return static_cast<double>(each.images); });
  const auto caption = [&](const ImageScore& image) {
    const Guess guess(image);
    return fmt::format("<b>{}</b> {:.0f}%<br>is {}",
                       html::escape(scores.per_class[guess.predicted].name),
                       100 * guess.probability, html::escape(scores.per_class[guess.label].name));
  };
  return html::row(confused_pairs(scores, scores.confusion, images, "images") +
                   (images.size() <= kMostClassesInMatrix ? confusion_matrix(scores) : "")) +
         worst_images("Most confident mistakes", input, caption);
}

}  // namespace linnet::classify
