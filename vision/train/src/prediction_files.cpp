#include <fmt/format.h>
#include <linnet/prediction_files.h>
#include <linnet/runtime.h>

#include <algorithm>
#include <map>
#include <set>

#include "vision/data/internal/each_image.h"
#include "vision/data/internal/names.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

/// Some file systems take two names that differ only in case for one.
std::string folded_stem(fs::path name) { return data::lower_case(name.replace_extension()); }

fs::path common_folder(const fs::path& a, const fs::path& b) {
  const auto end = std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first;
  fs::path common;
  for (auto part = a.begin(); part != end; ++part) common /= *part;
  return common;
}

std::vector<InputImage> by_page(const std::vector<InputImage>& files, data::Pages pages) {
  std::vector<InputImage> images;
  for (const InputImage& file : files) {
    for (const data::StoredImage& stored : data::images_in(file.path, pages)) {
      InputImage& image = images.emplace_back(file);
      image.stored = stored;
      if (stored.page == 0) continue;
      image.name.replace_filename(fmt::format("{}#{}{}", file.name.stem().string(), stored.page,
                                              file.name.extension().string()));
    }
  }
  return images;
}

}  // namespace

fs::path full_path(const fs::path& path) { return (fs::current_path() / path).lexically_normal(); }

std::vector<InputImage> find_input_images(const std::vector<std::string>& arguments,
                                          bool skips_masks, data::Pages pages) {
  std::vector<InputImage> images;
  std::map<fs::path, fs::path> names;
  std::map<std::string, fs::path> folders_by_stem;
  bool has_namesakes = false;
  fs::path root;
  for (std::size_t argument = 0; argument < arguments.size(); ++argument) {
    const fs::path given = arguments[argument];
    const std::vector<fs::path> found = data::find_images(given);
    for (const fs::path path : data::in_natural_order({found.begin(), found.end()})) {
      if (skips_masks && path != given && path.string().ends_with(".mask.png")) continue;
      const fs::path full = full_path(path);
      const fs::path base = path == given ? full.parent_path() : full_path(given);
      const auto [name, is_new] = names.emplace(full, full.lexically_relative(base));
      images.push_back({path, argument, name->second, "", !is_new});
      const auto folder = folders_by_stem.emplace(folded_stem(name->second), full.parent_path());
      has_namesakes = has_namesakes || folder.first->second != full.parent_path();
      root = root.empty() ? base : common_folder(root, base);
    }
  }
  if (has_namesakes) {
    for (InputImage& image : images) image.name = full_path(image.path).lexically_relative(root);
  }
  return by_page(images, pages);
}

void assign_stems(std::vector<InputImage>& images) {
  // A numbered stem must not be one that a later image has by its own name.
  std::set<std::string> taken;
  for (const InputImage& image : images) taken.insert(folded_stem(image.name));
  std::map<std::string, int> copies;
  std::map<fs::path, std::string> stems;
  for (InputImage& image : images) {
    std::string& stem = stems[full_path(image.stored.name)];
    if (!image.is_repeat) {
      const std::string own = stem = fs::path(image.name).replace_extension();
      int& copy = copies[folded_stem(image.name)];
      while (++copy > 1) {
        stem = fmt::format("{}-{}", own, copy);
        if (taken.insert(data::lower_case(stem)).second) break;
      }
    }
    image.stem = stem;
  }
}

void predict_images(const InferenceModel& model, const std::vector<InputImage>& images,
                    const PredictOptions& options,
                    const std::function<void(const InputImage&, const ImageResult&)>& take) {
  // Decoded photos are large, so each thread has only a few at a time.
  const std::int64_t chunk = std::int64_t{4} * num_threads();
  for (std::int64_t first = 0; first < std::ssize(images); first += chunk) {
    std::vector<ImageResult> results(std::min(chunk, std::ssize(images) - first));
    const auto predict = [&](std::int64_t i, int /*worker*/) {
      try {
        results[i].image = images[first + i].stored.read();
        results[i].prediction = model.predict(results[i].image, options);
      } catch (const Error& error) {
        results[i].error = error.what();
      }
    };
    if (std::ssize(results) < num_threads()) {
      for (std::int64_t i = 0; i < std::ssize(results); ++i) predict(i, 0);
    } else {
      data::for_each_image(std::ssize(results), predict);
    }
    for (std::int64_t i = 0; i < std::ssize(results); ++i) take(images[first + i], results[i]);
  }
}

}  // namespace linnet
