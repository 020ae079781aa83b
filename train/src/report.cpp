#include "train/src/report.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>
#include <span>

#include "core/src/check.h"

namespace linnet::training {
namespace {

constexpr std::size_t kMistakesShown = 16;
constexpr std::size_t kClassesShown = 30;
constexpr std::size_t kSkippedShown = 100;

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Linnet training report</title>
<style>
body { font: 15px/1.4 system-ui, sans-serif; color: #1c2430; background: #fff;
       max-width: 1040px; margin: 24px auto; padding: 0 20px }
h1 { font-size: 24px; margin: 0 }
h2 { font-size: 16px; margin: 22px 0 8px }
p, small, th, figcaption { color: #566070; font-weight: normal }
p { margin: 4px 0 }
.figures { display: flex; flex-wrap: wrap; gap: 8px 44px; margin-top: 16px }
.figures b { display: block; font-size: 26px }
.row { display: flex; flex-wrap: wrap; gap: 0 40px }
.row > section { flex: 1 1 420px; max-width: 100%; overflow-x: auto }
.tables > section { flex-basis: auto }
svg { width: 100%; font-size: 12px; fill: #566070 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 4px 8px; text-align: right }
th { max-width: 140px; overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
.confusion td { text-align: center; min-width: 26px; border: 1px solid #fff }
.confusion thead span { writing-mode: vertical-rl; rotate: 180deg; max-height: 110px }
.confusion thead th { text-align: center; vertical-align: bottom }
.bar { width: 90px; height: 10px; background: #e6eaf0 }
.bar div { height: 100%; background: #2a6fc9 }
.mistakes { display: grid; grid-template-columns: repeat(auto-fill, minmax(116px, 1fr)); gap: 12px }
figure { margin: 0; font-size: 12px; overflow-wrap: anywhere }
figure img { width: 100%; aspect-ratio: 1; object-fit: contain; background: #f1f3f6 }
figure b { color: #1c2430 }
figure small { display: block; overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
</style></head><body>
)";

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    if (std::string_view("&<>\"'").find(character) == std::string_view::npos) {
      escaped += character;
    } else {
      escaped += fmt::format("&#{};", int{character});
    }
  }
  return escaped;
}

std::string base64(std::span<const std::uint8_t> bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::size_t count = std::min<std::size_t>(3, bytes.size() - at);
    std::uint32_t group = 0;
    for (std::size_t i = 0; i < count; ++i) group |= std::uint32_t{bytes[at + i]} << (16 - 8 * i);
    for (std::size_t i = 0; i < 4; ++i)
      text += i <= count ? kDigits[group >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

std::string percent(double share) {
  return std::isnan(share) ? "&ndash;" : fmt::format("{:.1f}%", 100 * share);
}

// 1, 2 or 5 times a power of ten, which cuts `range` into at most five pieces.
double tick_step(double range) {
  const double power = std::pow(10, std::floor(std::log10(range / 5)));
  for (const double factor : {1, 2, 5}) {
    if (5 * factor * power >= range) return factor * power;
  }
  return 10 * power;
}

struct Curve {
  std::string_view name;
  std::string_view colour;
  double EpochReport::*field;
};

std::string chart(std::string_view title, const std::vector<EpochReport>& epochs,
                  const std::vector<Curve>& curves, double unit) {
  constexpr double kLeft = 44, kRight = 488, kTop = 26, kBottom = 176;
  const auto value = [&](const EpochReport& epoch, const Curve& curve) {
    return unit * std::min(epoch.*curve.field, 1e9);
  };
  double low = value(epochs[0], curves[0]);
  double high = low;
  for (const EpochReport& epoch : epochs) {
    for (const Curve& curve : curves) {
      low = std::min(low, value(epoch, curve));
      high = std::max(high, value(epoch, curve));
    }
  }
  const double step = tick_step(std::max(high - low, 0.01 * unit));
  high = step * std::max(std::ceil(high / step), 1.0);
  low = std::min(step * std::floor(low / step), high - step);

  const auto count = static_cast<double>(epochs.size());
  const auto x = [&](std::int64_t epoch) {
    return kLeft + (kRight - kLeft) * (static_cast<double>(epoch) - 0.5) / count;
  };
  const auto y = [&](double at) { return kBottom - (kBottom - kTop) * (at - low) / (high - low); };

  std::string svg = fmt::format(R"(<section><h2>{}</h2><svg viewBox="0 0 500 200">)", title);
  for (int tick = 0; tick <= std::lround((high - low) / step); ++tick) {
    const double at = low + tick * step;
    svg +=
        fmt::format(R"(<path d="M{0} {1:.1f}H{2}" stroke="#e6eaf0"/>)"
                    R"(<text x="{0}" y="{1:.1f}" dx="-6" dy="4" text-anchor="end">{3:.4g}</text>)",
                    kLeft, y(at), kRight, at);
  }
  const std::int64_t stride = std::max(1L, std::lround(tick_step(count / 2)));
  svg += R"(<text y="194">epoch</text>)";
  for (std::int64_t epoch = stride; epoch <= std::ssize(epochs); epoch += stride) {
    svg +=
        fmt::format(R"(<text x="{:.1f}" y="194" text-anchor="middle">{}</text>)", x(epoch), epoch);
  }
  double legend = kLeft;
  for (const Curve& curve : curves) {
    std::string points;
    svg += fmt::format(R"(<g fill="{}"><text x="{}" y="12">&#9679; {}</text>)", curve.colour,
                       legend, curve.name);
    for (const EpochReport& epoch : epochs) {
      const double at = y(value(epoch, curve));
      points += fmt::format("{:.1f},{:.1f} ", x(epoch.epoch), at);
      svg += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.5"/>)", x(epoch.epoch), at);
    }
    svg += fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="2"/></g>)",
                       points, curve.colour);
    legend += 170;
  }
  return svg + "</svg></section>\n";
}

// All the classes in order, or among many, those with the most mistakes.
std::vector<std::size_t> classes_to_show(const Evaluation& evaluation) {
  std::vector<std::size_t> labels(evaluation.classes.size());
  std::iota(labels.begin(), labels.end(), 0);
  std::vector<std::int64_t> wrong(labels.size());
  for (const std::size_t label : labels) {
    wrong[label] = evaluation.images(label) - evaluation.confusion[label][label];
  }
  std::stable_sort(labels.begin(), labels.end(),
                   [&](std::size_t a, std::size_t b) { return wrong[a] > wrong[b]; });
  labels.resize(std::min(labels.size(), kClassesShown));
  std::sort(labels.begin(), labels.end());
  return labels;
}

std::string confusion_table(const Evaluation& evaluation) {
  const std::vector<std::size_t> labels = classes_to_show(evaluation);
  std::string html = "<section><h2>Confusion</h2>";
  if (labels.size() < evaluation.classes.size()) {
    html += fmt::format("<p>The {} classes with the most mistakes.</p>", labels.size());
  }
  html +=
      R"(<table class="confusion"><thead><tr><th><small>true &darr;<br>predicted &rarr;</small>)";
  for (const std::size_t label : labels) {
    html += fmt::format("<th><span>{}</span>", escape(evaluation.classes[label]));
  }
  html += "<tbody>";
  for (const std::size_t label : labels) {
    html += fmt::format("\n<tr><th title=\"{0}\">{0}", escape(evaluation.classes[label]));
    const auto images = static_cast<double>(std::max<std::int64_t>(evaluation.images(label), 1));
    for (const std::size_t predicted : labels) {
      const std::int64_t count = evaluation.confusion[label][predicted];
      html += fmt::format(R"html(<td style="background:rgba({},{:.2f})">{})html",
                          label == predicted ? "42,111,201" : "217,95,36",
                          0.6 * std::sqrt(static_cast<double>(count) / images), count);
    }
  }
  return html + "</table></section>\n";
}

std::string class_table(const Evaluation& evaluation) {
  std::string html = "<section><h2>By class</h2><table><tr><th><th>images<th>precision<th>accuracy";
  for (std::size_t label = 0; label < evaluation.classes.size(); ++label) {
    const double recall = evaluation.recall(label);
    html += fmt::format(
        "\n"
        R"(<tr><th title="{0}">{0}<td>{1}<td>{2}<td>{3})"
        R"(<td><div class="bar"><div style="width:{4:.1f}%"></div></div>)",
        escape(evaluation.classes[label]), evaluation.images(label),
        percent(evaluation.precision(label)), percent(recall),
        std::isnan(recall) ? 0 : 100 * recall);
  }
  return html + "</table></section>\n";
}

std::string skipped_list(const std::vector<data::Skipped>& skipped) {
  if (skipped.empty()) return "";
  std::string html = fmt::format("<h2>Skipped files: {}</h2><ul>", skipped.size());
  for (const auto& [name, cause] :
       std::span(skipped).first(std::min(skipped.size(), kSkippedShown))) {
    html += fmt::format("<li>{}: {}\n", escape(name), escape(cause));
  }
  if (skipped.size() > kSkippedShown) html += "<li>&hellip;";
  return html + "</ul>\n";
}

}  // namespace

Report::Report(ModelInfo info, const data::Splits& splits)
    : info_(std::move(info)), train_images_(splits.train.size()), validation_(splits.validation) {}

std::string Report::html(const std::vector<EpochReport>& epochs, std::int64_t best_epoch,
                         const Evaluation& evaluation, const std::vector<data::Skipped>& skipped) {
  const Size2d size = info_.preprocessing.size;
  std::string page(kHead);
  page += fmt::format(
      "<h1>{} after epoch {}</h1>\n<p>{} classes, {} training and {} held-out images, at "
      "{}&times;{} pixels</p>\n",
      escape(info_.architecture.empty() ? "Network" : info_.architecture), epochs.size(),
      info_.classes.size(), train_images_, evaluation.images(), size.height, size.width);
  page += fmt::format(
      R"(<div class="figures"><div><b>{}</b>accuracy</div><div><b>{}</b>balanced accuracy</div>)"
      "<div><b>{}</b>best balanced, in epoch {}</div><div><b>{:.0f}</b>images/s</div></div>\n",
      percent(evaluation.accuracy()), percent(evaluation.balanced_accuracy()),
      percent(epochs[best_epoch - 1].balanced_accuracy), best_epoch, epochs.back().images_per_s);

  page += R"(<div class="row">)";
  page += chart("Loss", epochs,
                {{"training, smoothed", "#d95f24", &EpochReport::train_loss},
                 {"held out", "#2a6fc9", &EpochReport::validation_loss}},
                1);
  page += chart("Held-out accuracy, %", epochs,
                {{"balanced", "#d95f24", &EpochReport::balanced_accuracy},
                 {"over all images", "#2a6fc9", &EpochReport::accuracy}},
                100);
  page +=
      R"(</div><div class="row tables">)" + confusion_table(evaluation) + class_table(evaluation);
  return page + "</div>\n" + mistakes(evaluation) + skipped_list(skipped) + "</body></html>\n";
}

std::string Report::mistakes(const Evaluation& evaluation) {
  std::string html = "<h2>Most confident mistakes</h2>";
  if (evaluation.mistakes.empty()) return html + "<p>None.</p>\n";
  html += R"(<div class="mistakes">)";
  const std::size_t count = std::min(evaluation.mistakes.size(), kMistakesShown);
  for (const Mistake& mistake : std::span(evaluation.mistakes).first(count)) {
    const std::string name = validation_.name(mistake.index);
    html += fmt::format(
        "\n<figure title=\"{}\">{}<figcaption><b>{}</b> {:.0f}%<br>is {}<small>{}</small>"
        "</figcaption></figure>",
        escape(name), thumbnail(mistake.index), escape(evaluation.classes[mistake.predicted]),
        100 * mistake.probability, escape(evaluation.classes[validation_.label(mistake.index)]),
        escape(std::filesystem::path(name).filename().string()));
  }
  return html + "</div>\n";
}

std::string Report::thumbnail(std::int64_t index) {
  if (thumbnails_.contains(index)) return thumbnails_[index];
  if (thumbnails_.size() >= 16 * kMistakesShown) thumbnails_.clear();
  try {
    const data::Image image = data::thumbnail(validation_.image(index), 160);
    return thumbnails_[index] = fmt::format(R"(<img alt="" src="data:image/jpeg;base64,{}">)",
                                            base64(data::encode_jpeg(image)));
  } catch (const Error& error) {
    // The file was scored from the cache, and has gone since. That is no reason to end a run.
    return escape(error.what());
  }
}

}  // namespace linnet::training
