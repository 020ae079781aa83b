#include "vision/data/masks/list_masks.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/internal/check.h"
#include "vision/data/internal/each_image.h"
#include "vision/data/internal/names.h"
#include "vision/data/masks/legend.h"
#include "vision/data/src/dataset_stats.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

/// For an image with an EXIF orientation, whether its mask was drawn on the stored pixels or the
/// upright ones. `Plainly` means that the question does not arise.
enum class Drawn { Plainly, AsStored, Upright, Either };

struct MaskFile {
  /// Returns the mask's pixels as its file stores them, or as `draw` draws them.
  Decoded read() const { return draw ? Decoded{draw(size)} : mask.decode(Purpose::Mask); }

  ImageInFile image;
  ImageInFile mask;
  Part part;
  std::function<Image(Size2d)> draw = {};  ///< See `MaskPair`.
  Size2d size = {};                        ///< The size of the upright image.
  int orientation = 0;
  Drawn drawn = Drawn::Plainly;
  MaskStats stats = {};
  std::string failure = {};
};

/// Decodes an image and its mask, checks their sizes, and fills in the rest of `file`. A mask that
/// states no orientation has its image's, unless its shape shows that it is upright.
void inspect(MaskFile& file) {
  const Decoded image = file.image.decode(Purpose::Picture);
  file.size = upright_size(image.pixels.size(), image.orientation);
  try {
    const Decoded mask = file.read();
    const bool states_none = mask.orientation == 0 && !file.draw;
    const bool follows = states_none && mask.pixels.size() == image.pixels.size();
    file.orientation = follows ? image.orientation : mask.orientation;
    const Size2d size = upright_size(mask.pixels.size(), file.orientation);
    if (image.orientation > 1 && states_none) {
      file.drawn = !follows                     ? Drawn::Upright
                   : size == mask.pixels.size() ? Drawn::Either
                                                : Drawn::AsStored;
    }
    if (size != file.size)
      fail("it is {}, but the image is {}", describe(size), describe(file.size));
    file.stats = MaskStats::of(file.mask.name(), mask);
  } catch (const Error& error) {
    fail("its mask {}: {}", file.mask.name(), error.what());
  }
}

/// Decides the orientation of the masks whose shape cannot show it, as after a half turn or a
/// quarter turn of a square. They follow the majority of the other masks.
void settle_orientations(std::vector<MaskFile>& files) {
  const auto count = [&](Drawn drawn) {
    return std::ranges::count(files, drawn, &MaskFile::drawn);
  };
  const auto lead = count(Drawn::Upright) - count(Drawn::AsStored);
  for (MaskFile& file : files) {
    if (file.drawn != Drawn::Either) continue;
    if (lead > 0) file.orientation = 0;
    if (lead != 0) continue;
    fail(
        "{} images are stored turned, such as {}, and nothing shows which way their masks were "
        "drawn. If on the upright pictures, save those upright (mogrify -auto-orient); if on the "
        "stored ones, remove their EXIF orientation (exiftool -Orientation=)",
        count(Drawn::Either), file.image.name());
  }
}

/// Returns a MaskFile for each pair, or with `Pages::Images` one for each page of an image and the
/// same page of its mask.
std::vector<MaskFile> pair_pages(std::vector<MaskPair> pairs, Pages pages) {
  const auto images_of = [&](std::filesystem::path MaskPair::*member, Purpose purpose) {
    std::vector<std::filesystem::path> paths(pairs.size());
    std::ranges::transform(pairs, paths.begin(), member);
    return images_in_files(paths, purpose, pages);
  };
  const auto all_images = images_of(&MaskPair::image, Purpose::Picture);
  const auto all_masks = images_of(&MaskPair::mask, Purpose::Mask);
  std::vector<MaskFile> files;
  files.reserve(pairs.size());
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const std::vector<ImageInFile>& images = all_images[i];
    const std::vector<ImageInFile>& masks = all_masks[i];
    if (images.size() != masks.size() && !images[0].is_damaged && !masks[0].is_damaged) {
      fail("--pages images needs a mask for each page, but {} has {} pages and {} has {}",
           pairs[i].image.string(), images.size(), pairs[i].mask.string(), masks.size());
    }
    for (std::size_t page = 0; page < std::min(images.size(), masks.size()); ++page) {
      files.push_back({images[page], masks[page], pairs[i].part});
    }
    files.back().draw = std::move(pairs[i].draw);
  }
  return files;
}

std::vector<MaskFile> readable_pairs(MaskSet& set, const OpenOptions& options) {
  if (set.pairs.empty()) {
    fail("no image has a mask of its name{}",
         set.unpaired.empty()
             ? ""
             : fmt::format(": {} is {}", set.unpaired[0].name, set.unpaired[0].cause));
  }
  leave_out(set.listing, "unpaired", "files have no partner of their name", set.unpaired);
  std::ranges::stable_sort(set.pairs, {},
                           [](const MaskPair& pair) { return std::tie(pair.part, pair.image); });
  std::vector<MaskFile> files = pair_pages(std::move(set.pairs), options.targets.pages);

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
    if (!file.failure.empty()) bad.push_back({file.image.name(), file.failure});
    return !file.failure.empty();
  });
  if (bad.size() > files.size()) {
    fail("{} of the {} images cannot be used, such as {}: {}", bad.size(),
         bad.size() + files.size(), bad[0].name, bad[0].cause);
  }
  leave_out(set.listing, "bad_mask", "images cannot be used with their masks", bad);
  settle_orientations(files);
  return files;
}

/// Returns the scale at which to train on tiles, or 0 if the images may be shrunk whole. Tiles are
/// needed if shrinking would leave some class only a few pixels thick.
double tile_scale_for(const std::vector<MaskFile>& files, const TargetFormat& format,
                      Size2d input) {
  constexpr double kThinnest = 3;
  constexpr double kThickEnough = 8;
  std::vector<MaskStats> masks;
  std::vector<std::int64_t> areas;
  for (const MaskFile& file : files) {
    if (file.part != files[0].part) continue;
    areas.push_back(file.size.height * file.size.width);
    masks.push_back(file.stats);
  }
  if (format.mask_coding == MaskCoding::TwoTones || format.mask_coding == MaskCoding::Nearest)
    return 0;
  // The thinnest class's thickness, estimated as that of a strip with its area and outline.
  double thickness = HUGE_VAL;
  for (const auto& [number, total] : total_values(masks, format.mask_coding)) {
    if (class_of(number, format) == kIgnoredPixel) continue;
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

/// Sets the format's mask values, unless a model has given them, and returns the names of the
/// classes.
std::vector<std::string> settle_legend(const std::vector<MaskFile>& files, MaskSet& set,
                                       TargetFormat& format) {
  if (!set.drawn_classes.empty()) {
    format.mask_coding = MaskCoding::Levels;
    format.ignore_index = kIgnoredPixel;
    format.mask_values.resize(set.drawn_classes.size());
    std::iota(format.mask_values.begin(), format.mask_values.end(), 0);
    return set.drawn_classes;
  }
  std::vector<MaskStats> all(files.size());
  std::ranges::transform(files, all.begin(), &MaskFile::stats);
  if (format.mask_values.empty() && set.only_named_count) {
    format.mask_coding = MaskCoding::Listed;
    for (const auto& [value, total] : total_values(all, MaskCoding::Listed)) {
      if (set.names.contains(value) && value != format.ignore_index)
        format.mask_values.push_back(value);
    }
    // If fewer than two of the named values occur, the masks must use some other numbering.
    if (format.mask_values.size() < 2) {
      format.mask_values.clear();
      set.names.clear();
    }
  }
  if (format.mask_values.empty())
    infer_legend(all, !set.names.empty(), format, set.listing.findings);

  // A palette's index is named through its colour, where that has a name.
  std::map<std::int64_t, std::int64_t> colours;
  for (const MaskStats& mask : all) {
    for (const auto& [index, value] : mask.values) {
      if (value.level >= kMaskColour && format.mask_coding == MaskCoding::Palette)
        colours.emplace(index, value.level);
    }
  }
  std::vector<std::string> classes;
  for (const std::int64_t value : format.mask_values) {
    const std::int64_t key =
        colours.contains(value) && set.names.contains(colours[value]) ? colours[value] : value;
    classes.push_back(set.names.contains(key) ? set.names[key] : mask_value_name(value));
  }
  return classes;
}

}  // namespace

void keep_listed(const std::map<std::filesystem::path, Part>& listed, MaskSet& set) {
  if (listed.empty()) return;
  std::erase_if(set.pairs, [&](MaskPair& pair) {
    const auto found = listed.find(pair.image);
    if (found != listed.end()) pair.part = found->second;
    return found == listed.end();
  });
  std::erase_if(set.unpaired, [&](const Skipped& file) { return !listed.contains(file.name); });
}

Listing list_masks(MaskSet set, const FileList& files, const OpenOptions& options) {
  Listing& listing = set.listing;
  TargetFormat& format = listing.targets = options.targets;
  std::vector<MaskFile> samples = readable_pairs(set, options);
  Source& source = listing.source = {.classes = settle_legend(samples, set, format),
                                     .target_kind = TargetKind::Mask};
  if (options.classes.size() == source.classes.size()) source.classes = options.classes;
  check_target_count(samples.size(), source.classes.size());

  std::vector<ImageInFile> images;
  images.reserve(samples.size());
  for (const MaskFile& file : samples) {
    images.push_back(file.image);
    listing.parts.push_back(file.part);
    listing.label_files.push_back(file.mask.file);
    std::vector<double>& counts = source.values.emplace_back(source.classes.size());
    try {
      for (const auto& [number, value] : file.stats.coded(format.mask_coding)) {
        const int label = class_of(number, format);
        if (label != kIgnoredPixel) counts[label] += static_cast<double>(value.pixels);
      }
    } catch (const Error& error) {
      fail("{}: {}", file.mask.name(), error.what());
    }
  }
  listing.tile_scale = tile_scale_for(samples, format, options.preprocessing.size);

  for (MaskFile& file : samples) {
    listing.origin.mask_digests.push_back(file.stats.digest);
    file.stats = {};
    if (!file.draw) file.mask.file = std::filesystem::absolute(file.mask.file);
  }
  source.read_mask = [masks = std::make_shared<const std::vector<MaskFile>>(std::move(samples)),
                      format](std::int64_t i) {
    return turn_upright(classes_of((*masks)[i].read(), format), (*masks)[i].orientation);
  };
  read_from_images(listing, files.root(), std::move(images));
  return std::move(listing);
}

}  // namespace linnet::data
