#include "vision/train/internal/html.h"

#include <linnet/dataset.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <span>

#include "core/internal/check.h"

namespace linnet::html {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 15px/1.4 system-ui, sans-serif; color: #1c2430; background: #fff;
       max-width: 1040px; margin: 24px auto; padding: 0 20px }
h1 { font-size: 24px; margin: 0 }
h2 { font-size: 16px; margin: 22px 0 8px }
p, small, th, figcaption { color: #566070; font-weight: normal }
p { margin: 4px 0 }
.warning { color: #1c2430; background: #fdf1e7; border-left: 3px solid #d95f24; margin: 8px 0;
           padding: 6px 10px; overflow-wrap: anywhere }
.figures { display: flex; flex-wrap: wrap; gap: 8px 44px; margin-top: 16px }
.figures b { display: block; font-size: 26px }
.row { display: flex; flex-wrap: wrap; gap: 0 40px }
.row > section { flex: 1 1 420px; max-width: 100%; overflow-x: auto }
.row > section:has(table) { flex-basis: auto }
.row > section:has(svg) { max-width: 520px }
svg { width: 100%; font-size: 12px; fill: #566070 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 4px 8px; text-align: right }
.name { max-width: 190px; text-align: left; overflow: hidden; text-overflow: ellipsis;
        white-space: nowrap }
th.name[title] { color: #1c2430 }
.more, section:has(.all:checked) label { display: none }
section:has(.all:checked) .more { display: table-row }
label { display: block; padding: 4px 8px; color: #2a6fc9; cursor: pointer }
.all { position: absolute; opacity: 0 }
label:focus-within { text-decoration: underline }
@media print { .more { display: table-row } label { display: none } }
.legend { display: flex; flex-wrap: wrap; gap: 4px 20px }
.legend i { display: inline-block; width: 12px; height: 12px; margin-right: 6px;
            border: 1px solid #566070 }
.confusion td { text-align: center; min-width: 26px; border: 1px solid #fff }
.confusion thead span { writing-mode: vertical-rl; rotate: 180deg; max-height: 110px;
                        overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
.confusion thead th { text-align: center; vertical-align: bottom }
.bar { width: 90px; height: 10px; background: #e6eaf0 }
.bar div { height: 100%; background: #2a6fc9 }
.gallery.wide { grid-template-columns: repeat(auto-fill, minmax(240px, 1fr)) }
.gallery.wide img { aspect-ratio: auto }
.gallery { display: grid; grid-template-columns: repeat(auto-fill, minmax(116px, 1fr)); gap: 12px }
figure { margin: 0; font-size: 12px; overflow-wrap: anywhere }
figure img { width: 100%; aspect-ratio: 1; object-fit: contain; background: #f1f3f6 }
figure b { color: #1c2430 }
figure small { display: block; overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
</style>
)";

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

constexpr std::array kColours = {"#d95f24", "#2a6fc9", "#2e9e5b", "#9350b8", "#c4a000", "#5a6472"};

/// Returns a name of at most `most` bytes and an ellipsis, cut between two characters.
std::string shortened(const std::string& name, std::size_t most) {
  if (name.size() <= most) return name;
  while (most > 0 && (name[most] & 0xC0) == 0x80) --most;
  return name.substr(0, most) + "...";
}

/// Round numbers that enclose some values.
struct Axis {
  Axis(const std::vector<Series>& all, double std::pair<double, double>::*coordinate) {
    bool are_whole = true;
    for (const Series& series : all) {
      for (const auto& point : series.points) {
        if (!std::isfinite(point.*coordinate)) continue;
        low = std::min(low, point.*coordinate);
        high = std::max(high, point.*coordinate);
        are_whole = are_whole && point.*coordinate == std::round(point.*coordinate);
      }
    }
    if (low > high) low = high = 0;
    // 1, 2 or 5 times a power of ten, which cuts the range into about five pieces.
    const double range = std::max({high - low, 1e-3 * std::abs(high), are_whole ? 5 : 1e-30});
    step = std::pow(10, std::floor(std::log10(range / 5)));
    for (const double factor : {2.0, 2.5, 2.0}) step *= 5 * step < range ? factor : 1;
    low = step * std::floor(low / step);
    ticks = std::max(1, static_cast<int>(std::ceil((high - low) / step)));
  }

  double place(double value, double from, double to) const {
    return from + (to - from) * (value - low) / (ticks * step);
  }

  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  double step = 1;
  int ticks = 1;
};

}  // namespace

std::string page(std::string_view title, std::string_view body) {
  return fmt::format("{}<title>{}</title></head><body>\n{}</body></html>\n", kHead, escape(title),
                     body);
}

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char character : data::to_utf8(text)) {
    if (std::string_view("&<>\"'").find(character) == std::string_view::npos) {
      escaped += character;
    } else {
      escaped += fmt::format("&#{};", int{character});
    }
  }
  return escaped;
}

std::string plot(std::string_view title, std::string_view x_name,
                 const std::vector<Series>& series) {
  constexpr double kLeft = 52, kRight = 484, kTop = 26, kBottom = 196;
  constexpr std::size_t kLegendLetters =
      56;  // Of all the names together, so that they do not overlap.
  const Axis across(series, &std::pair<double, double>::first);
  const Axis up(series, &std::pair<double, double>::second);
  std::string svg =
      fmt::format(R"(<section><h2>{}</h2><svg viewBox="0 0 500 232">)", escape(title));
  for (int tick = 0; tick <= up.ticks; ++tick) {
    const double at = up.low + tick * up.step;
    svg +=
        fmt::format(R"(<path d="M{0} {1:.1f}H{2}" stroke="#e6eaf0"/>)"
                    R"(<text x="{0}" y="{1:.1f}" dx="-6" dy="4" text-anchor="end">{3:.5g}</text>)",
                    kLeft, up.place(at, kBottom, kTop), kRight, at);
  }
  const auto label = [&](double x, double y, const std::string& text) {
    svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", x, y,
                       escape(text));
  };
  for (int tick = 0; tick <= across.ticks; ++tick) {
    const double at = across.low + tick * across.step;
    label(across.place(at, kLeft, kRight), kBottom + 16, fmt::format("{:.5g}", at));
  }
  label((kLeft + kRight) / 2, kBottom + 32, std::string(x_name));
  for (std::size_t i = 0; i < series.size(); ++i) {
    const char* const colour = kColours[i % kColours.size()];
    svg += fmt::format(
        R"(<g fill="{}"><text x="{:.0f}" y="12">&#9679; {}</text>)", colour,
        kLeft + (kRight - kLeft) * static_cast<double>(i) / static_cast<double>(series.size()),
        escape(shortened(series[i].name, kLegendLetters / series.size())));
    std::string line;
    for (const auto& [x, y] : series[i].points) {
      if (!std::isfinite(x + y)) continue;
      const double left = across.place(x, kLeft, kRight);
      const double top = up.place(y, kBottom, kTop);
      if (series[i].has_line) line += fmt::format("{:.1f},{:.1f} ", left, top);
      if (series[i].has_dots)
        svg += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.5"/>)", left, top);
    }
    svg += fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="2"/></g>)",
                       line, colour);
  }
  return svg + "</svg></section>\n";
}

std::string row(std::string_view sections) {
  return fmt::format("<div class=\"row\">{}</div>\n", sections);
}

std::string table(std::string_view title, std::string_view heads,
                  const std::vector<std::string>& rows) {
  constexpr std::size_t kRowsShown = 15;
  if (rows.empty())
    return fmt::format("<section><h2>{}</h2><p>None.</p></section>\n", escape(title));
  // Hiding only a few rows would save no room.
  const std::size_t shown = rows.size() <= kRowsShown + 5 ? rows.size() : kRowsShown;
  std::string text = fmt::format("<section><h2>{}</h2><table><tr>{}", escape(title), heads);
  for (std::size_t i = 0; i < rows.size(); ++i)
    text += (i < shown ? "\n<tr>" : "\n<tr class=\"more\">") + rows[i];
  text += "</table>";
  if (shown < rows.size()) {
    text += fmt::format(R"(<label><input type="checkbox" class="all">Show {} more</label>)",
                        rows.size() - shown);
  }
  return text + "</section>\n";
}

std::string name_cell(std::string_view name) {
  return fmt::format(R"(<th class="name" title="{0}">{0})", escape(name));
}

std::string bar_cell(double share) {
  return fmt::format(R"(<td><div class="bar"><div style="width:{:.1f}%"></div></div>)",
                     share > 0 ? 100 * std::min(share, 1.0) : 0);
}

std::string figure(const data::Image& image, const std::string& path, std::string_view caption) {
  const std::string picture = image.channels() == 0
                                  ? "The file cannot be read any more."
                                  : fmt::format(R"(<img alt="" src="data:image/jpeg;base64,{}">)",
                                                base64(data::encode_jpeg(image)));
  return fmt::format(
      "\n<figure title=\"{}\">{}<figcaption>{}<small>{}</small></figcaption></figure>",
      escape(path), picture, caption, escape(std::filesystem::path(path).filename().string()));
}

std::string gallery(std::string_view title, std::string_view figures, bool is_wide) {
  if (figures.empty()) return fmt::format("<h2>{}</h2><p>None.</p>\n", escape(title));
  return fmt::format("<h2>{}</h2><div class=\"gallery{}\">{}</div>\n", escape(title),
                     is_wide ? " wide" : "", figures);
}

}  // namespace linnet::html
