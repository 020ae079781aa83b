#include <algorithm>
#include <memory>

#include "core/internal/check.h"
#include "vision/data/formats/readers.h"
#include "vision/data/internal/names.h"
#include "vision/data/src/idx.h"
#include "vision/data/src/walk.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

struct IdxPair {
  std::string name;
  std::string labels_name;
  IdxArray images;  ///< The pixels, as [count, height, width, channels].
  IdxArray labels;

  std::int64_t size() const { return labels.shape[0]; }

  std::span<const std::uint8_t> bytes(std::int64_t index) const {
    const std::size_t count = images.values.size() / size();
    return std::span(images.values).subspan(index * count, count);
  }
};

/// Returns a file's name in lower case and without ".gz" if it is named as IDX files are, and
/// otherwise an empty string.
std::string idx_name(const std::filesystem::path& path) {
  const std::string name = lower_case(
      (lower_case(path.extension().string()) == ".gz" ? path.stem() : path.filename()).string());
  std::error_code ignored;
  const bool is_idx = name.ends_with("ubyte") && is_regular_file(path, ignored);
  return is_idx ? name : "";
}

/// Returns the one file whose name contains `role` and any of `sets`. A gzipped copy of it does not
/// count as a second.
std::optional<std::filesystem::path> find_idx(const std::vector<std::filesystem::path>& files,
                                              const std::vector<std::string>& sets,
                                              const std::string& role) {
  std::optional<std::filesystem::path> found;
  for (const std::filesystem::path& file : files) {
    const std::string name = idx_name(file);
    const auto has = [&](const std::string& word) { return name.find(word) != name.npos; };
    if (!has(role) || std::none_of(sets.begin(), sets.end(), has)) continue;
    if (!found) found = file;
    if (idx_name(*found) != name) {
      fail("both {} and {} hold {} {}; keep one dataset in a folder", found->string(),
           file.string(), sets[0], role);
    }
  }
  return found;
}

std::optional<IdxPair> read_idx_pair(const std::vector<std::filesystem::path>& files,
                                     const std::vector<std::string>& sets) {
  const auto images = find_idx(files, sets, "images");
  const auto labels = find_idx(files, sets, "labels");
  if (!images && !labels) return {};
  if (!images || !labels) {
    fail("{} has no file of {} beside it", (images ? images : labels)->string(),
         images ? "labels" : "images");
  }
  IdxPair pair{images->string(), labels->string(), read_idx(*images), read_idx(*labels)};
  std::vector<std::int64_t>& shape = pair.images.shape;
  if (shape.size() < 3 || (shape.size() == 4 && shape[3] != 1 && shape[3] != 3)) {
    fail("{} has shape {}; expected [count, height, width], then perhaps 1 or 3 channels",
         pair.name, shape);
  }
  if (pair.labels.shape != std::vector{shape[0]}) {
    fail("{} has shape {}, but {} holds {} images", labels->string(), pair.labels.shape, pair.name,
         shape[0]);
  }
  check_size(pair.name, {shape[1], shape[2]});
  shape.resize(4, 1);
  return pair;
}

/// The images of the training and test files, numbered consecutively.
struct IdxImages {
  std::vector<IdxPair> pairs;

  std::pair<const IdxPair&, std::int64_t> locate(std::int64_t index) const {
    if (index < pairs[0].size()) return {pairs[0], index};
    return {pairs[1], index - pairs[0].size()};
  }
};

std::filesystem::path find_idx_file(const FileList& list, const OpenOptions& /*options*/) {
  if (!list.given_file().empty()) return {};
  for (const std::filesystem::path& file : visible_entries(list.root())) {
    if (!idx_name(file).empty()) return file;
  }
  return {};
}

Listing list_idx(const FileList& list, const OpenOptions& options) {
  const std::vector<std::filesystem::path> files = visible_entries(list.root());
  const auto all = std::make_shared<IdxImages>();
  if (auto train = read_idx_pair(files, {"train"})) all->pairs.push_back(std::move(*train));
  if (auto test = read_idx_pair(files, {"test", "t10k"})) all->pairs.push_back(std::move(*test));
  if (all->pairs.empty()) fail("{} has no IDX files for training or testing", list.root().string());

  Listing listing{.is_idx = true, .targets = options.targets};
  Source& source = listing.source;
  for (const IdxPair& pair : all->pairs) {
    source.labels.insert(source.labels.end(), pair.labels.values.begin(), pair.labels.values.end());
    listing.label_files.insert(listing.label_files.end(), {pair.name, pair.labels_name});
  }
  const std::int64_t highest = *std::max_element(source.labels.begin(), source.labels.end());
  for (int label = 0; label <= highest; ++label) source.classes.push_back(std::to_string(label));
  listing.parts.resize(all->pairs[0].size(), Part::Train);
  listing.parts.resize(source.labels.size(), Part::Test);

  // IDX files give only numbers, which stand for a model's classes unless it has such names.
  const ClassIndex known(options.classes);
  for (std::size_t label = 0; label < std::min(source.classes.size(), options.classes.size());
       ++label) {
    if (!known.find(source.classes[label])) source.classes[label] = options.classes[label];
  }

  source.read = [all](std::int64_t index) -> Image {
    const auto [pair, place] = all->locate(index);
    return Frame{.pixels = pair.bytes(place).data(),
                 .height = pair.images.shape[1],
                 .width = pair.images.shape[2],
                 .channels = static_cast<int>(pair.images.shape[3])};
  };
  listing.origin.key = [](std::int64_t index) { return std::to_string(index); };
  listing.origin.bytes = [all](std::int64_t index) {
    const auto [pair, place] = all->locate(index);
    return std::vector(pair.bytes(place).begin(), pair.bytes(place).end());
  };
  return listing;
}

}  // namespace

Reader idx_reader() { return {"idx", {TargetKind::Label}, find_idx_file, list_idx}; }

}  // namespace linnet::data
