#include <linnet/predictor.h>

#include <algorithm>

#include "core/internal/check.h"
#include "vision/image/internal/palette.h"
#include "vision/image/internal/warp.h"
#include "vision/tasks/segment/predict.h"
#include "vision/tasks/segment/present.h"
#include "vision/train/internal/html.h"

namespace linnet::segment {
namespace {

/// Returns the true mask beside the predicted one, both drawn over the image.
data::Image comparison(const ReportInput& input, std::int64_t index) try {
  const data::Image image = input.dataset.image(index);
  const data::Image small = data::thumbnail(image, 256);
  const data::Warp shrink =
      data::input_warp(image.size(), {.size = small.size(), .resize = data::Resize::Squash});
  data::Image both({small.height(), 2 * small.width()}, 3);
  const std::int64_t row = 3 * small.width();
  for (const int half : {0, 1}) {
    const data::Image mask = half == 0
                                 ? input.dataset.mask(index)
                                 : predict_mask(image, input.model, {.tiles = input.model.tiles});
    const data::Image drawn = overlay(small, data::warp_mask(mask, shrink));
    for (std::int64_t y = 0; y < small.height(); ++y) {
      std::copy_n(&drawn.values()[y * row], row, &both.values()[(2 * y + half) * row]);
    }
  }
  return both;
} catch (const Error&) {
  return {};  // A file that has gone since it was scored is no reason to end a run.
}

/// Returns an HTML legend of the colours of `overlay`, which leaves the first class untinted.
std::string legend(const std::vector<std::string>& classes) {
  const auto entry = [](const data::Colour& colour, std::string_view name) {
    return fmt::format(R"html(<span><i style="background:rgb({})"></i>{}</span>)html",
                       fmt::join(colour, ","), html::escape(name));
  };
  std::string entries = fmt::format("<span><i></i>{} (no colour)</span>", html::escape(classes[0]));
  for (std::int64_t label = 1; label < std::ssize(classes); ++label)
    entries += entry(data::class_colour(label - 1), classes[label]);
  return fmt::format("<h2>Colours of the masks</h2><div class=\"legend\">{}{}</div>\n", entries,
                     entry(data::kIgnoredColour, "(not scored)"));
}

/// Returns a gallery of the first `most` images, or of the first half if that is fewer.
std::string mask_gallery(std::string_view title, const ReportInput& input,
                         const std::vector<ImageScore>& ranked, std::size_t most) {
  std::string figures;
  for (std::size_t i = 0; i < std::min(most, (ranked.size() + 1) / 2); ++i) {
    figures += html::figure(comparison(input, ranked[i].index), ranked[i].name,
                            fmt::format("<b>{:.1f}%</b> mean IoU", 100 * (1 - ranked[i].error)));
  }
  return html::gallery(title, figures, /*is_wide=*/true);
}

}  // namespace

std::string mask_panels(const ReportInput& input) {
  constexpr std::size_t kBestShown = 4;
  std::vector<ImageScore> ranked = input.scores.images;
  std::ranges::stable_sort(ranked, {}, &ImageScore::error);
  const std::string best =
      mask_gallery("Best masks: true, and predicted", input, ranked, kBestShown);
  std::ranges::reverse(ranked);
  return legend(input.dataset.classes()) +
         mask_gallery("Worst masks: true, and predicted", input, ranked, input.most_pictures / 4) +
         best;
}

}  // namespace linnet::segment
