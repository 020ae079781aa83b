#include "vision/data/src/listing.h"

#include <algorithm>

#include "core/internal/check.h"
#include "vision/data/internal/names.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

/// Turns one entry for each file into one for each of its images. An empty list stays empty.
template <typename T>
void repeat_for_pages(std::vector<T>& entries, const std::vector<std::vector<ImageInFile>>& files) {
  std::vector<T> repeated;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    repeated.insert(repeated.end(), files[i].size(), entries[i]);
  }
  entries = std::move(repeated);
}

}  // namespace

void check_target_count(std::size_t images, std::size_t classes) {
  constexpr std::size_t kMostTargetValues = std::size_t{1} << 27;
  if (images * classes > kMostTargetValues) {
    fail("{} images times {} classes are past the limit of {}", images, classes, kMostTargetValues);
  }
}

void read_from_files(Listing& listing, const std::filesystem::path& root) {
  Source& source = listing.source;
  const std::vector<std::vector<ImageInFile>> files = images_in_files(
      {source.names.begin(), source.names.end()}, Purpose::Picture, listing.targets.pages);
  std::vector<ImageInFile> images;
  for (const std::vector<ImageInFile>& own : files) {
    images.insert(images.end(), own.begin(), own.end());
  }
  if (images.size() > files.size()) {
    if (!source.values.empty()) check_target_count(images.size(), source.classes.size());
    repeat_for_pages(source.labels, files);
    repeat_for_pages(source.values, files);
    repeat_for_pages(source.groups, files);
    repeat_for_pages(listing.parts, files);
  }
  read_from_images(listing, root, std::move(images));
}

void read_from_images(Listing& listing, const std::filesystem::path& root,
                      std::vector<ImageInFile> images) {
  if (!listing.parts.empty()) {
    const Part first = std::ranges::min(listing.parts);
    std::ranges::replace(listing.parts, first, Part::Train);
  }
  Source& source = listing.source;
  source.names.resize(images.size());
  const std::filesystem::path start = std::filesystem::current_path();
  for (std::size_t i = 0; i < images.size(); ++i) {
    ImageInFile& image = images[i];
    source.names[i] = image.name();
    if (image.page > 0) {
      // The pages of a file form a group, unless a table has already put them in one.
      source.groups.resize(images.size());
      if (source.groups[i].empty()) source.groups[i] = image.file;
      listing.label_files.push_back(image.file);
    }
    image.file = start / image.file;  // The program may change its working directory.
  }
  const auto all = std::make_shared<const std::vector<ImageInFile>>(std::move(images));
  source.read = [all](std::int64_t i) { return (*all)[i].read(); };
  listing.origin.key = [all, base = start / root](std::int64_t i) {
    return std::filesystem::path((*all)[i].name()).lexically_relative(base).generic_string();
  };
  listing.origin.bytes = [all](std::int64_t i) { return (*all)[i].content(); };
}

void leave_out(Listing& listing, const std::string& kind, std::string_view what,
               const std::vector<Skipped>& lost) {
  if (lost.empty()) return;
  Finding finding{kind};
  std::vector<std::string> causes;
  for (const Skipped& each : lost) {
    listing.skipped.push_back(each);
    finding.paths.push_back(each.name);
    causes.push_back(fmt::format("{} ({})", each.name, each.cause));
  }
  finding.message =
      fmt::format("{} {}, and are left out: {}", lost.size(), what, list_of(causes, 5));
  listing.findings.push_back(std::move(finding));
}

}  // namespace linnet::data
