#include "data/src/catalogue.h"

#include <algorithm>

#include "core/internal/check.h"
#include "data/internal/names.h"
#include "data/src/codecs.h"

namespace linnet::data {

void check_target_count(std::size_t images, std::size_t classes) {
  constexpr std::size_t kMostTargetValues = std::size_t{1} << 27;
  if (images * classes > kMostTargetValues) {
    fail("{} images times {} classes are past the limit of {}", images, classes, kMostTargetValues);
  }
}

void read_from_files(Catalogue& catalogue, const std::filesystem::path& root) {
  if (!catalogue.parts.empty()) {
    const Part first = std::ranges::min(catalogue.parts);
    std::ranges::replace(catalogue.parts, first, Part::Train);
  }
  // Absolute, so that the program may change its working directory.
  const auto files = std::make_shared<std::vector<std::filesystem::path>>();
  const std::filesystem::path start = std::filesystem::current_path();
  for (const std::string& name : catalogue.source.names) files->push_back(start / name);
  catalogue.source.read = [files](std::int64_t i) {
    return decode_any(read_image_bytes((*files)[i]));
  };
  catalogue.origin.key = [files, base = start / root](std::int64_t i) {
    return (*files)[i].lexically_relative(base).generic_string();
  };
  catalogue.origin.bytes = [files](std::int64_t i) { return read_image_bytes((*files)[i]); };
}

void leave_out(Catalogue& catalogue, const std::string& kind, std::string_view what,
               const std::vector<Skipped>& lost) {
  if (lost.empty()) return;
  Finding finding{kind};
  std::vector<std::string> causes;
  for (const Skipped& each : lost) {
    catalogue.skipped.push_back(each);
    finding.paths.push_back(each.name);
    causes.push_back(fmt::format("{} ({})", each.name, each.cause));
  }
  finding.message =
      fmt::format("{} {}, and are left out: {}", lost.size(), what, list_of(causes, 5));
  catalogue.findings.push_back(std::move(finding));
}

}  // namespace linnet::data
