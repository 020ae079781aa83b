#include "vision/data/formats/readers.h"

#include <algorithm>
#include <map>

#include "core/internal/check.h"
#include "vision/data/internal/names.h"

namespace linnet::data {

namespace {

namespace fs = std::filesystem;

const std::vector<Reader>& readers() {
  static const std::vector<Reader> all = {
      class_folder_reader(), idx_reader(),        table_reader(), mask_folder_reader(),
      voc_mask_reader(),     cityscapes_reader(), yolo_reader(),  coco_reader(),
      voc_reader(),          labelme_reader(),    cvat_reader()};
  return all;
}

struct Claim {
  const Reader* reader;
  fs::path evidence;
};

bool can_give(const Reader& reader, std::optional<TargetKind> kind) {
  return !kind || std::ranges::count(reader.kinds, *kind) > 0;
}

const Reader& reader_named(const std::string& name, std::optional<TargetKind> kind) {
  const auto found = std::ranges::find(readers(), name, &Reader::name);
  if (found == readers().end())
    fail("the layout '{}' is none of {}", name, list_of(layout_names()));
  if (!can_give(*found, kind)) fail("the layout '{}' has no targets for this task", name);
  return *found;
}

/// Keeps the claims that pass the test, unless none does.
template <typename Test>
void prefer(std::vector<Claim>& claims, const Test& test) {
  const auto fails = [&](const Claim& claim) { return !test(*claim.reader); };
  if (!std::ranges::all_of(claims, fails)) std::erase_if(claims, fails);
}

/// Summarises a folder's files for an error message, as in "12 images, 3 .mat files, such as
/// a.jpg".
std::string describe_contents(const FileList& files) {
  std::map<std::string, std::int64_t> counts;
  for (const fs::path& file : files.others()) ++counts[extension_of(file)];
  std::vector<std::string> kinds = {fmt::format("{} images", files.images().size())};
  for (const auto& [extension, count] : counts) {
    kinds.push_back(fmt::format("{} {} files", count, extension.empty() ? "other" : extension));
  }
  return list_of(kinds, 6) +
         (files.images().empty() ? "" : ", such as " + files.images().front().string());
}

[[noreturn]] void refuse_unknown(const FileList& files, const OpenOptions& options,
                                 const std::string& objection) {
  std::vector<std::string> names;
  for (const Reader& reader : readers()) {
    if (can_give(reader, options.targets.kind)) names.emplace_back(reader.name);
  }
  const std::string layouts =
      fmt::format("none of the layouts that Linnet reads{} ({})",
                  options.targets.kind ? " for this task" : "", list_of(names));
  if (!files.given_file().empty()) fail("{} is in {}", files.given_file().string(), layouts);
  fail("{} holds {}, in {}{}{}", files.root().string(), describe_contents(files), layouts,
       !objection.empty()                             ? ": " + objection
       : can_give(readers()[0], options.targets.kind) ? ". Classes need a subfolder of images each"
                                                      : "",
       files.mention_own_output());
}

}  // namespace

std::vector<std::string> layout_names() {
  std::vector<std::string> names;
  for (const Reader& reader : readers()) names.emplace_back(reader.name);
  return names;
}

const Reader& choose_reader(const FileList& files, const OpenOptions& options) {
  const TargetFormat& format = options.targets;
  if (!format.layout.empty()) return reader_named(format.layout, format.kind);
  if (options.folders_are_classes) return reader_named("classes", format.kind);
  std::vector<Claim> claims;
  std::string objection;
  for (const Reader& reader : readers()) {
    if (!can_give(reader, format.kind)) continue;
    try {
      fs::path evidence = reader.find_evidence(files, options);
      if (!evidence.empty()) claims.push_back({&reader, std::move(evidence)});
    } catch (const Error& error) {
      if (objection.empty()) objection = error.what();
    }
  }
  // A table beside a labelling tool's files only summarises them, so boxes and masks win.
  prefer(claims, [](const Reader& reader) { return is_spatial(reader.kinds[0]); });
  prefer(claims, [&](const Reader& reader) { return reader.kinds[0] == format.kind; });
  // The flags, or a model's record, show whether the targets are columns.
  if (!format.columns.empty() || !options.classes.empty()) {
    prefer(claims, [&](const Reader& reader) {
      return (reader.name == "table") != format.columns.empty();
    });
  }
  if (claims.empty()) refuse_unknown(files, options, objection);
  if (claims.size() == 1) return *claims[0].reader;

  std::vector<std::string> readings;
  readings.reserve(claims.size());
  for (const auto& [reader, evidence] : claims) {
    readings.push_back(fmt::format("--layout {} for {}", reader->name, evidence.string()));
  }
  const bool has_both = claims.front().reader->kinds[0] != claims.back().reader->kinds[0];
  fail("{} can be read in {} ways. Give {}{}", files.root().string(), claims.size(),
       fmt::join(readings, ", or "), has_both ? "; or --task segment or --task detect" : "");
}

}  // namespace linnet::data
