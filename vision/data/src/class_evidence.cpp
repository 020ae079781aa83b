#include "vision/data/src/class_evidence.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <map>
#include <set>
#include <unordered_set>
#include <utility>

#include "core/internal/check.h"
#include "vision/data/internal/names.h"
#include "vision/data/src/image_stats.h"
#include "vision/data/src/parts.h"
#include "vision/data/src/walk.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kFoldersCompared = 6;
constexpr std::size_t kPairsDecoded = 8;

[[noreturn]] void refuse_as_classes(const std::string& found) {
  fail(
      "{}, so the folders are not taken for classes. If they are the classes, give --layout "
      "classes",
      found);
}

void check_folder_names(const std::vector<ClassFolder>& classes) {
  // "mask" is absent, since it is a class beside "no_mask".
  constexpr std::string_view kToolNames[] = {"images",  "imgs",    "img",          "jpegimages",
                                             "img_dir", "ann_dir", "annotations",  "labels",
                                             "masks",   "gt",      "ground_truth", "groundtruth"};
  for (const ClassFolder& folder : classes) {
    if (std::ranges::count(kToolNames, lower_case(folder.path.filename())) > 0) {
      refuse_as_classes(
          fmt::format("{} is named as labelling tools name their folders", folder.path.string()));
    }
  }
}

/// Returns the words of a text that could be file names, without their folders.
std::set<std::string> names_in(std::string_view text) {
  constexpr std::string_view kBreaks = " \t\r\n\"',;<>=/\\[]{}:";
  std::set<std::string> names;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(kBreaks), text.size());
    if (end > 0) names.emplace(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return names;
}

void check_label_files(const FileList& files) {
  constexpr std::size_t kLeastTellingStem = 6;  // A shorter one may be any word or number.
  std::unordered_set<std::string> stems;
  std::unordered_set<std::string> names;
  const auto is_label = [](const fs::path& file) {
    return looks_like_labels(file) && !is_clutter(file);
  };
  if (std::ranges::none_of(files.others(), is_label)) return;
  for (const fs::path& image : files.images()) {
    stems.insert(image.stem());
    // `names_in` finds only the last word of a name with spaces.
    names.insert(image.filename().string().substr(image.filename().string().rfind(' ') + 1));
  }
  for (const fs::path& file : files.others()) {
    if (!is_label(file)) continue;
    if (stems.contains(file.stem()) || names.contains(file.stem())) {
      refuse_as_classes(
          fmt::format("{} has an image's name, and looks like its labels", file.string()));
    }
    // A CSV file at the top is left to the table reader, which may claim the data too.
    if (extension_of(file) == ".csv" && file.parent_path() / "" == files.root() / "") continue;
    const auto named = std::ranges::count_if(names_in(peek(file)), [&](const std::string& name) {
      return names.contains(name) || (name.size() >= kLeastTellingStem && stems.contains(name));
    });
    if (named >= 3)
      refuse_as_classes(
          fmt::format("{} names the images, and may hold their labels", file.string()));
  }
}

/// Returns whether the names only count a folder's files, as 0, 1, 2 or img_001, img_002 do.
/// Classes often share such names, but hardly ever names such as 2008_000123.
bool are_counters(const std::vector<std::string>& names) {
  std::set<std::vector<std::string>> patterns;
  double lowest = HUGE_VAL;
  for (const std::string& name : names) {
    std::vector<std::string> words = words_of(name);
    const auto number = std::find_if(words.rbegin(), words.rend(),
                                     [](const std::string& word) { return are_numbers({word}); });
    if (number == words.rend()) return false;
    lowest = std::min(lowest, std::strtod(std::exchange(*number, "").c_str(), nullptr));
    patterns.insert(words);
  }
  return 2 * patterns.size() <= names.size() && lowest <= 10 + static_cast<double>(names.size());
}

/// Returns whether nearly every pixel equals the one before it, as in a mask and in no photo.
bool is_flat(const Image& image) {
  return with_value_type(image, [&]<typename T>(T) {
    const std::span<const T> values = image.values<T>();
    std::size_t changes = 0;
    for (std::size_t i = image.channels(); i < values.size(); ++i) {
      changes += values[i] != values[i - image.channels()] ? 1 : 0;
    }
    return 6 * changes < values.size();
  });
}

double likeness(const Sketch& a, const Sketch& b) {
  const double apart = distance(a, b);
  const double scale = 2.0 * a.contrast * b.contrast;
  return scale == 0
             ? 0
             : std::abs(a.contrast * a.contrast + b.contrast * b.contrast - apart * apart) / scale;
}

/// Returns whether the two images of each pair belong together: they show one scene, share a size
/// that varies among the pairs, or one is a mask.
bool are_partners(const std::vector<std::pair<fs::path, fs::path>>& pairs) {
  std::vector<std::array<ImageStats, 2>> image_stats;
  std::set<std::pair<std::int64_t, std::int64_t>> sizes;
  std::array<std::size_t, 2> flat = {};
  bool share_sizes = true;
  for (std::size_t n = 0, count = std::min(pairs.size(), kPairsDecoded); n < count; ++n) {
    try {
      const auto& [first, second] = pairs[n * pairs.size() / count];
      const std::array images = {read_image(first, Pages::First), read_image(second, Pages::First)};
      image_stats.push_back({image_stats_of(images[0]), image_stats_of(images[1])});
      for (const int side : {0, 1})
        flat[side] += is_flat(images[side]) && !is_flat(images[1 - side]) ? 1 : 0;
      share_sizes = share_sizes && images[0].size() == images[1].size();
      sizes.emplace(images[0].height(), images[0].width());
    } catch (const Error&) {
      continue;  // The image is reported as unreadable when it is decoded later.
    }
  }
  if (image_stats.size() < 3) return false;
  if (share_sizes && (sizes.size() >= 3 || std::ranges::max(flat) == image_stats.size()))
    return true;
  double paired = 0;
  double unpaired = 0;
  for (std::size_t n = 0; n < image_stats.size(); ++n) {
    paired += likeness(image_stats[n][0].sketch, image_stats[n][1].sketch);
    unpaired +=
        likeness(image_stats[n][0].sketch, image_stats[(n + 1) % image_stats.size()][1].sketch);
  }
  const auto count = static_cast<double>(image_stats.size());
  return paired > 0.7 * count && count - paired < (count - unpaired) / 3;
}

void check_shared_names(const ClassFolder& first, const ClassFolder& second) {
  std::map<std::string, fs::path> by_stem;
  for (const fs::path& image : first.images) by_stem.emplace(image.stem(), image);
  std::vector<std::pair<fs::path, fs::path>> pairs;
  std::vector<std::string> shared;
  for (const fs::path& image : second.images) {
    const auto found = by_stem.find(image.stem());
    if (found == by_stem.end()) continue;
    pairs.emplace_back(found->second, image);
    shared.push_back(found->first);
  }
  if (pairs.size() < 2 ||
      5 * pairs.size() < 4 * std::min(first.images.size(), second.images.size()))
    return;
  if (are_counters(shared) && !are_partners(pairs)) return;
  refuse_as_classes(fmt::format("{} and {} hold images in pairs, such as {} and {}",
                                first.path.string(), second.path.string(),
                                pairs[0].first.filename().string(),
                                pairs[0].second.filename().string()));
}

}  // namespace

void check_are_classes(const std::vector<ClassFolder>& classes, const FileList& files) {
  check_folder_names(classes);
  check_label_files(files);
  for (std::size_t a = 0; a < std::min(classes.size(), kFoldersCompared); ++a) {
    for (std::size_t b = 0; b < a; ++b) check_shared_names(classes[b], classes[a]);
  }
}

}  // namespace linnet::data
