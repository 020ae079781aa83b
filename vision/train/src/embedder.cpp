#include <linnet/embedder.h>
#include <linnet/indexing.h>
#include <linnet/predictor.h>
#include <linnet/runtime.h>
#include <linnet/view.h>

#include <algorithm>

#include "core/internal/atomic_file.h"
#include "core/internal/check.h"
#include "core/internal/parallel.h"
#include "core/internal/threads.h"
#include "vision/model/internal/graph_network.h"
#include "vision/model/internal/inference.h"

namespace linnet {

namespace {

struct Embedding final : InferenceTask {
  std::string name() const override { return "embed"; }
};

}  // namespace

Embedder Embedder::load(const std::filesystem::path& path, const std::string& model,
                        const data::Preprocessing& preprocessing,
                        deploy::DynamicQuantization rounding) {
  auto [backbone, info] = load_backbone(path, {.model = model, .preprocessing = preprocessing});
  const auto task = std::make_shared<Embedding>();
  info.task = task->name();
  const deploy::Session session(InferenceModel(std::move(backbone), info, task).graph(),
                                {.layout = Layout::ChannelsLast, .dynamic_quantization = rounding});
  return Embedder({std::make_shared<GraphNetwork>(session), info, task});
}

Embeddings Embedder::embed(const std::vector<std::filesystem::path>& files,
                           const std::function<void(std::int64_t, std::int64_t)>& on_progress,
                           data::Pages pages) const {
  const ModelInfo& info = model_.info();
  std::vector<data::StoredImage> stored;
  for (const std::filesystem::path& file : files) {
    std::ranges::move(
        data::images_in(file, pages == data::Pages::Refuse ? info.targets.pages : pages),
        std::back_inserter(stored));
  }
  const std::int64_t total = std::ssize(stored);
  const std::int64_t batch = 8 * num_threads();
  Embeddings result = {empty({total, model_.graph().output_shape()[1]}), {}, {}};
  for (std::int64_t first = 0; first < total; first += batch) {
    std::vector<Tensor> images(std::min(batch, total - first));
    std::vector<std::string> causes(images.size());
    parallel_for(std::ssize(images), 1, [&](Range range) {
      const ScopedThreads alone(1);
      for (std::int64_t i = range.begin; i < range.end; ++i) {
        try {
          const data::Image image = stored[first + i].read();
          check_levels(image, info.preprocessing);
          images[i] = data::preprocess(image, info.preprocessing);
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
      slice(result.features, 0, row, std::ssize(result.paths)).copy_(model_.network()(cat(images)));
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
