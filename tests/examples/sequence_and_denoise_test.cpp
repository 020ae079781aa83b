#include "tests/cli/process.h"

namespace linnet::fixtures {
namespace {

const fs::path kExamplesFolder = LINNET_EXAMPLES;

double figure_after(const std::string& output, const std::string& label) {
  const std::size_t at = output.find(label);
  return at == std::string::npos ? NAN : std::stod(output.substr(at + label.size()));
}

TEST(ClassifySequences, LearnsTheOrderOfTwoTokens) {
  const Scratch folder;
  const std::string output = output_of({kExamplesFolder / "classify_sequences"}, folder.path());
  EXPECT_GT(figure_after(output, "accuracy"), 0.95) << output;
}

TEST(Denoise, LowersTheErrorAndWritesTheGrid) {
  const Scratch folder;
  put_idx(folder / "data", 64, 12);
  const std::string output = output_of({kExamplesFolder / "denoise", "data", "30"}, folder.path());
  EXPECT_LT(figure_after(output, "denoised error"), figure_after(output, "noisy error") / 2)
      << output;

  // Three rows of twelve framed 8x8 images.
  const Tensor grid = data::preprocess(data::read_image(folder / "denoised.png"), {});
  ASSERT_EQ(grid.shape(), (Shape{1, 1, 30, 120}));
  const std::vector<Tensor> rows = split(grid, 10, 2);
  EXPECT_LT(mse_loss(rows[1], rows[2]).item<double>(),
            mse_loss(rows[0], rows[2]).item<double>() / 2);
  const Tensor first_clean = slice(slice(select(rows[2], 0, 0), 1, 1, 9), 2, 1, 9);
  EXPECT_EQ(data::to_image(first_clean), data::open(folder / "data").validation.image(0));
}

}  // namespace
}  // namespace linnet::fixtures
