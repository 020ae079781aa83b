#include <linnet/embedder.h>
#include <linnet/indexing.h>
#include <linnet/models.h>
#include <linnet/runtime.h>
#include <linnet/safetensors.h>
#include <linnet/view.h>

#include <algorithm>

#include "core/internal/atomic_file.h"
#include "core/internal/check.h"
#include "core/internal/parallel.h"
#include "core/internal/threads.h"
#include "nn/internal/metadata_keys.h"
#include "vision/model/internal/tasks.h"
#include "vision/train/internal/pretrained.h"

namespace linnet {

Embedder::Embedder(const deploy::Graph& graph, data::Preprocessing preprocessing, data::Pages pages)
    : session_(graph, {.layout = Layout::ChannelsLast}),
      preprocessing_(std::move(preprocessing)),
      pages_(pages) {}

Embedder Embedder::load(const std::filesystem::path& path, const std::string& model,
                        const data::Preprocessing& preprocessing) {
  const std::filesystem::path found = find_weights(fetch_weights(path, {model}));
  if (nn::load_metadata(found).contains(nn::kGraphKey)) {
    fail("Embedder::load: {} is a graph; give the model that it was made from", path.string());
  }
  const ModelFile file = training::read_weights(found, model, false);
  const data::Preprocessing input = training::preprocessing_to_predict(found, file, preprocessing);
  if (input.size == Size2d()) fail("Embedder::load: the preprocessing must give a size");
  const auto backbone = nn::create_backbone(file.info.architecture, {0, input.channels});
  nn::load_pretrained(*backbone, training::backbone_weights(file));
  const Tensor example = zeros({1, input.channels, input.size.height, input.size.width});
  return {deploy::capture(*backbone, example), input, file.info.targets.pages};
}

Embeddings Embedder::embed(const std::vector<std::filesystem::path>& files,
                           const std::function<void(std::int64_t, std::int64_t)>& on_progress,
                           data::Pages pages) const {
  std::vector<data::StoredImage> stored;
  for (const std::filesystem::path& file : files) {
    std::ranges::move(data::images_in(file, pages == data::Pages::Refuse ? pages_ : pages),
                      std::back_inserter(stored));
  }
  const std::int64_t total = std::ssize(stored);
  const std::int64_t batch = 8 * num_threads();
  Embeddings result = {empty({total, session_.graph().output_shape()[1]}), {}, {}};
  for (std::int64_t first = 0; first < total; first += batch) {
    std::vector<Tensor> images(std::min(batch, total - first));
    std::vector<std::string> causes(images.size());
    parallel_for(std::ssize(images), 1, [&](Range range) {
      const ScopedThreads alone(1);
      for (std::int64_t i = range.begin; i < range.end; ++i) {
        try {
          const data::Image image = stored[first + i].read();
          check_prediction(image, {.preprocessing = preprocessing_}, {});
          images[i] = data::preprocess(image, preprocessing_);
        } catch (const Error& error) {
          causes[i] = error.what();
        }
      }
    });
    const std::int64_t row = std::ssize(result.paths);
    for (std::int64_t i = 0; i < std::ssize(images); ++i) {
      if (images[i].defined()) {
        result.paths.emplace_back(stored[first + i].name);
      } else {
        result.skipped.push_back({stored[first + i].name, causes[i]});
      }
    }
    std::erase_if(images, [](const Tensor& image) { return !image.defined(); });
    if (!images.empty())
      slice(result.features, 0, row, std::ssize(result.paths)).copy_(session_(cat(images)));
    if (on_progress) on_progress(std::min(first + batch, total), total);
  }
  result.features = slice(result.features, 0, 0, std::ssize(result.paths));
  return result;
}

void Embeddings::save(const std::filesystem::path& path) const {
  check_rank("Embeddings::save", "features", features, 2);
  const Tensor rows = features.detach().to(DType::Float32).contiguous();
  // Version 1.0 of the format: 10 bytes, then a header of 118 (0x76), so that the values are
  // aligned.
  const std::string header = fmt::format(
      "{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {})}}", rows.size(0), rows.size(1));
  try {
    AtomicFile file(path);
    file.write(std::string("\x93NUMPY\x01\x00\x76\x00", 10) + fmt::format("{:<117}\n", header));
    file.write(std::string_view(reinterpret_cast<const char*>(rows.data<float>()),
                                rows.numel() * sizeof(float)));
    file.commit();
  } catch (const Error& error) {
    fail("cannot write {}: {}", path.string(), error.what());
  }
}

}  // namespace linnet
