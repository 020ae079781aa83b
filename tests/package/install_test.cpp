#include <sstream>

#include "tests/package/project.h"

namespace linnet::fixtures {
namespace {

using ::testing::HasSubstr;

class Installed : public UsersProject {
 protected:
  /// Installs Linnet, and moves the installation to `prefix`.
  void install() const {
    run({LINNET_CMAKE, "--install", LINNET_BINARY_DIR, "--prefix", here / "first"});
    fs::rename(here / "first", here / "prefix");
  }

  /// Builds programs against an installation.
  void build(const fs::path& sources, const std::string& part = "linnet") const {
    install();
    configure(sources, "-Dlinnet_ROOT=" + (here / "prefix").string(), "-DPART=" + part);
    run({LINNET_CMAKE, "--build", "build"});
  }
};

TEST_F(Installed, BuildsTheExample) {
  build(source_dir / "examples/train_mobilenet.cpp");
  put_idx(here / "data", 16, 4);
  EXPECT_THAT(run({"build/train_mobilenet", "data", "1"}), HasSubstr("epoch 1  accuracy"));
  EXPECT_THAT(
      run({"prefix/bin/linnet", "eval", "--weights", "mobilenet.safetensors", "--data", "data"}),
      HasSubstr("on 4 held-out images"));
  EXPECT_TRUE(fs::exists(here / "prefix/include/linnet/eigen.h"));
  EXPECT_THAT(contents(here / "prefix/share/doc/linnet/copyright"), HasSubstr("MIT License"));
}

TEST_F(Installed, BuildsTheGuideToTestingAnOp) {
  const std::string page = contents(source_dir / "docs/custom-ops.md");
  const auto first_block = [&](const std::string& fence) {
    const std::size_t start = page.find(fence) + fence.size();
    return page.substr(start, page.find("```", start) - start);
  };
  put_file(here / "cube_test.cpp", first_block("```cpp\n"));
  put_file(here / "CMakeLists.txt", first_block("```cmake\n"));
  install();
  run({LINNET_CMAKE, "-C", LINNET_SETTINGS, "-B", "build", "-G", LINNET_GENERATOR,
       "-Dlinnet_ROOT=" + (here / "prefix").string()});
  run({LINNET_CMAKE, "--build", "build"});
  EXPECT_THAT(run({"build/cube_test"}), HasSubstr("[  PASSED  ] 2 tests."));
}

#ifdef __linux__
TEST_F(Installed, TheRuntimeNeedsOnlyTheCompilersLibraries) {
  build(source_dir / "tests/package/project/predict_grey.cpp", "runtime");
  EXPECT_THAT(run({"build/predict_grey", source_dir / "tests/stored/graph-v1.safetensors"}),
              ::testing::StartsWith("0.4927"));
  // It has the tile store, but not that of gradients. These names are mangled.
  const std::string symbols = run({"/usr/bin/nm", "build/predict_grey"});
  EXPECT_NE(symbols.find("12store_valuesI"), std::string::npos);
  EXPECT_EQ(symbols.find("14store_gradientI"), std::string::npos);
  EXPECT_EQ(symbols.find("14RoundedColumns5right"), std::string::npos);  // Nor training in int16.
  std::istringstream libraries(run({"/usr/bin/ldd", "build/predict_grey"}));
  for (std::string line; std::getline(libraries, line);) {
    EXPECT_THAT(line, ::testing::ContainsRegex(
                          "vdso|ld-linux|lib(c|m|gcc_s|stdc..|g?omp|pthread|dl|rt)[.]so"));
  }
}
#endif

TEST_F(Installed, RunsUsersProgramsUnchanged) {
  const char* test_data = std::getenv("LINNET_TEST_DATA");
  if (test_data == nullptr) GTEST_SKIP() << "LINNET_TEST_DATA is not set";
  build(fs::absolute(test_data) / "api/*.cpp");

  EXPECT_THAT(run({"build/check_ops"}), HasSubstr("conv2d"));

  put_idx(here / "data", 4096, 100);
  EXPECT_EQ(run({"build/train_script", "data"}), "accuracy 1.0000\n");
  EXPECT_TRUE(nn::load_tensors(here / "separable.safetensors").contains("3.norm1.running_var"));

  const auto model = nn::create_model("mobilenet_small", {.classes = 10});
  model->to(DType::Float64);
  const nn::TensorMap batch = {{"images", randn({3, 3, 17, 17}, DType::Float64)},
                               {"labels", randint(0, 10, {3})}};
  nn::save_tensors(here / "weights", model->state());
  nn::save_tensors(here / "batch", batch);
  run({"build/exchange_state", "mobilenet_small", "weights", "batch", "result"});

  cross_entropy((*model)(batch.at("images")), batch.at("labels"), {.label_smoothing = 0.1})
      .backward();
  EXPECT_EQ(nn::load_tensors(here / "result").at("grad.conv_stem.weight").to_vector<double>(),
            model->parameters().front().grad().to_vector<double>());
}

}  // namespace
}  // namespace linnet::fixtures
