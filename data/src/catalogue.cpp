#include "data/src/catalogue.h"

#include <algorithm>

#include "core/internal/check.h"
#include "data/internal/names.h"
#include "data/src/codecs.h"

namespace linnet::data {

std::optional<Part> choose_held_out(Catalogue& catalogue, const std::set<Part>& parts,
                                    const OpenOptions& options) {
  catalogue.has_test = parts.contains(Part::Test);
  catalogue.has_three_parts = parts.size() == 3;
  const bool use_test = options.part == Part::Test || !parts.contains(Part::Validation);
  const Part wanted = use_test ? Part::Test : Part::Validation;
  return parts.contains(wanted) ? std::optional(wanted) : std::nullopt;
}

void read_from_files(Catalogue& catalogue, const std::filesystem::path& root) {
  if (std::ranges::count(catalogue.sides, Side::Validation) == 0) {
    catalogue.sides.clear();
    catalogue.has_test = false;
  }
  // Absolute, so that the program may change its working directory.
  const auto files = std::make_shared<std::vector<std::filesystem::path>>();
  const std::filesystem::path start = std::filesystem::current_path();
  for (const std::string& name : catalogue.source.names) files->push_back(start / name);
  catalogue.source.read = [files](std::int64_t i) {
    return decode_any(read_image_bytes((*files)[i]));
  };
  catalogue.origin = {
      .key = [files, base = start / root](
                 std::int64_t i) { return (*files)[i].lexically_relative(base).generic_string(); },
      .bytes = [files](std::int64_t i) { return read_image_bytes((*files)[i]); }};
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
