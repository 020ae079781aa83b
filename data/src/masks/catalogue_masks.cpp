// From images beside masks to a catalogue. Each mask is read once here, to learn the classes.
#include <algorithm>
#include <cmath>

#include "core/internal/check.h"
#include "data/internal/names.h"
#include "data/src/catalogue.h"
#include "data/src/each_image.h"
#include "data/src/masks/legend.h"
#include "data/src/masks/pairs.h"
#include "data/src/survey.h"
#include "pixels/internal/pixels.h"

namespace linnet::data {
namespace {

/// On which form of an image that is stored turned its mask was drawn.
enum class Drawn { Plainly, AsStored, Upright, Either };

struct MaskFile {
  MaskPair paths;
  Side side;
  int orientation = 0;
  Drawn drawn = Drawn::Plainly;
  std::int64_t pixels = 0;
  MaskCensus census = {};
  std::string failure = {};
};

/// A mask that states no orientation has its image's, unless its shape shows that it is upright.
void inspect(MaskFile& file) {
  const Decoded image = decode_stored(read_image_bytes(file.paths.image), Purpose::Picture);
  try {
    const Decoded mask = decode_stored(read_image_bytes(file.paths.mask), Purpose::Mask);
    const bool follows = mask.orientation <= 1 && mask.pixels.size() == image.pixels.size();
    file.orientation = follows ? image.orientation : mask.orientation;
    const Size2d size = upright_size(mask.pixels.size(), file.orientation);
    if (image.orientation > 1 && mask.orientation <= 1) {
      file.drawn = !follows                     ? Drawn::Upright
                   : size == mask.pixels.size() ? Drawn::Either
                                                : Drawn::AsStored;
    }
    if (const Size2d needed = upright_size(image.pixels.size(), image.orientation);
        size != needed) {
      fail("it is {}, but the image is {}", describe(size), describe(needed));
    }
    file.pixels = size.height * size.width;
    file.census = MaskCensus::of(file.paths.mask, mask);
  } catch (const Error& error) {
    fail("its mask {}: {}", file.paths.mask.string(), error.what());
  }
}

/// A half turn, or a quarter turn of a square, leaves the shape as it is. Such masks go as the
/// others do.
void settle_orientations(std::vector<MaskFile>& files, Catalogue& catalogue) {
  const auto count = [&](Drawn drawn) {
    return std::ranges::count(files, drawn, &MaskFile::drawn);
  };
  const auto lead = count(Drawn::Upright) - count(Drawn::AsStored);
  std::vector<std::string> paths;
  for (MaskFile& file : files) {
    if (file.drawn != Drawn::Either) continue;
    if (lead > 0) file.orientation = 0;
    if (lead == 0) paths.push_back(file.paths.image);
  }
  if (paths.empty()) return;
  catalogue.findings.push_back(
      {"mask_orientation",
       fmt::format(
           "{} images are stored turned, such as {}, and their masks are turned with them. If "
           "those were drawn on the upright pictures, save the pictures upright",
           paths.size(), paths[0]),
       paths});
}

std::vector<MaskFile> readable_pairs(const std::filesystem::path& folder,
                                     const OpenOptions& options, Catalogue& catalogue) {
  const std::map<Part, MaskFolders> folders = find_mask_folders(folder);
  if (folders.empty()) {
    fail("{} has no images/ beside masks/, neither itself nor in train/", folder.string());
  }
  std::set<Part> parts;
  for (const auto& entry : folders) parts.insert(entry.first);
  const std::optional<Part> held_out = choose_held_out(catalogue, parts, options);
  std::vector<MaskFile> files;
  std::vector<Skipped> lone;
  for (const auto& [part, own] : folders) {
    if (part != Part::Train && part != held_out) continue;
    for (const MaskPair& pair : pair_masks(own, lone)) {
      files.push_back({pair, part == Part::Train ? Side::Train : Side::Validation});
    }
  }
  if (files.empty())
    fail("no image in {} has a mask of its name: {} is {}", folder.string(), lone.at(0).name,
         lone[0].cause);
  leave_out(catalogue, "unpaired", "files have no partner of their name", lone);

  std::atomic<std::int64_t> done = 0;
  for_each_image(std::ssize(files), [&](std::int64_t i, int worker) {
    try {
      inspect(files[i]);
    } catch (const Error& error) {
      files[i].failure = error.what();
    }
    const std::int64_t count = done++;
    if (worker == 0 && options.on_progress) options.on_progress(count, std::ssize(files));
  });
  std::vector<Skipped> bad;
  std::erase_if(files, [&](const MaskFile& file) {
    if (!file.failure.empty()) bad.push_back({file.paths.image, file.failure});
    return !file.failure.empty();
  });
  if (bad.size() > files.size()) {
    fail("{} of the {} images cannot be used, such as {}: {}", bad.size(),
         bad.size() + files.size(), bad[0].name, bad[0].cause);
  }
  leave_out(catalogue, "bad_mask", "images cannot be used with their masks", bad);
  settle_orientations(files, catalogue);
  return files;
}

/// 0 if the images may be shrunk to the input. If that would leave some class only a few pixels
/// thick, the scale at which it is thick enough.
double tile_scale_for(const std::vector<MaskFile>& files, const TargetFormat& format,
                      Size2d input) {
  constexpr double kThinnest = 3;
  constexpr double kThickEnough = 8;
  std::vector<MaskCensus> masks;
  std::vector<std::int64_t> areas;
  for (const MaskFile& file : files) {
    if (file.side != Side::Train) continue;
    areas.push_back(file.pixels);
    masks.push_back(file.census);
  }
  if (areas.empty() || format.mask_coding == MaskCoding::TwoTones) return 0;
  double thickness = HUGE_VAL;  // That of a band with this area and outline.
  for (const auto& [number, total] : total_values(masks, format.mask_coding)) {
    if (number == format.ignore_index) continue;
    thickness = std::min(thickness,
                         2 * static_cast<double>(total.pixels) / static_cast<double>(total.edges));
  }
  std::ranges::sort(areas);
  if (input == Size2d()) input = kMaskSide;
  const double shrink = std::sqrt(static_cast<double>(input.height * input.width) /
                                  static_cast<double>(areas[areas.size() / 2]));
  return shrink < 0.5 && shrink * thickness < kThinnest ? std::min(1.0, kThickEnough / thickness)
                                                        : 0;
}

}  // namespace

bool has_masks(const std::filesystem::path& folder) { return !find_mask_folders(folder).empty(); }

Catalogue catalogue_masks(const std::filesystem::path& folder, const OpenOptions& options) {
  Catalogue catalogue{.targets = options.targets};
  const std::vector<MaskFile> files = readable_pairs(folder, options, catalogue);
  TargetFormat& format = catalogue.targets;
  if (format.mask_values.empty()) {
    std::vector<MaskCensus> all(files.size());
    std::ranges::transform(files, all.begin(), &MaskFile::census);
    infer_legend(all, format, catalogue.findings);
  }
  catalogue.tile_scale = tile_scale_for(files, format, options.preprocessing.size);

  Source& source = catalogue.source;
  source.target_kind = TargetKind::Mask;
  for (const std::int64_t value : format.mask_values)
    source.classes.push_back(mask_value_name(value));
  if (options.classes.size() == source.classes.size()) source.classes = options.classes;
  std::vector<std::pair<std::filesystem::path, int>> masks;
  for (const MaskFile& file : files) {
    source.names.push_back(file.paths.image);
    catalogue.sides.push_back(file.side);
    masks.emplace_back(std::filesystem::absolute(file.paths.mask), file.orientation);
    std::vector<double>& counts = source.values.emplace_back(source.classes.size());
    try {
      for (const auto& [number, value] : file.census.coded(format.mask_coding)) {
        const int label = class_of(number, format);
        if (label != kIgnoredPixel) counts[label] += static_cast<double>(value.pixels);
      }
    } catch (const Error& error) {
      fail("{}: {}", file.paths.mask.string(), error.what());
    }
  }
  source.read_mask = [masks = std::move(masks), format](std::int64_t i) {
    const Decoded mask = decode_stored(read_image_bytes(masks[i].first), Purpose::Mask);
    return turn_upright(classes_of(mask, format), masks[i].second);
  };
  read_from_files(catalogue, folder);
  return catalogue;
}

}  // namespace linnet::data
