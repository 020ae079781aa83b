#include <linnet/random.h>
#include <linnet/safetensors.h>
#include <linnet/view.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <fstream>
#include <thread>

#include "tests/nn/checks.h"

namespace linnet::nn {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

class Safetensors : public testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder); }
  void TearDown() override { fs::remove_all(folder); }

  TensorMap load(const std::string& header, const std::string& data) const {
    const std::uint64_t length = header.size();
    std::ofstream(path, std::ios::binary).write(reinterpret_cast<const char*>(&length), 8)
        << header << data;
    return load_tensors(path);
  }

  auto files_in_folder() const { return std::distance(fs::directory_iterator(folder), {}); }

  const fs::path folder = fs::temp_directory_path() / ("linnet-nn-" + std::to_string(getpid()));
  const fs::path path = folder / "a.safetensors";
};

TEST_F(Safetensors, AFileOfAnotherFormatIsNamedWithWhatToDo) {
  for (const auto& [start, advice] : {std::pair{"PK\x03\x04\x00\x00\x08\x08"s, "PyTorch's .pt"},
                                      {"PK\x03\x04\x00\x00\x00\x00"s, "PyTorch's .pt"},
                                      {"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46"s, "PyTorch's .pt"},
                                      {"\x08\x08\x12\x07pytorch"s, "an ONNX model"},
                                      {"version https://"s, "git lfs pull"},
                                      {"<!doctype html>"s, "web page"},
                                      {"\x89HDF\r\n\x1a\n"s, "save_file"}}) {
    std::ofstream(path, std::ios::binary) << start;
    EXPECT_THAT([&] { load_tensors(path); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(advice)));
  }
  // These lengths of a header begin with the same bytes as a pickle, ONNX and a web page.
  for (const std::size_t length : {0x280, 0x808, 0x3c}) {
    EXPECT_TRUE(load("{}" + std::string(length - 2, ' '), "").empty());
  }
}

TEST_F(Safetensors, RoundTripsEveryDTypeAndLayout) {
  const TensorMap tensors = {
      {"bool", ones({3}, DType::Bool)},
      {"bytes \"é\"\n", arange(5, DType::UInt8)},
      {"channels last", randn({2, 3, 2, 2}).contiguous(Layout::ChannelsLast)},
      {"empty", zeros({2, 0})},
      {"expanded", expand(arange(2), {3, 2})},
      {"scalar", randn({}, DType::Float64).set_requires_grad()}};
  const Metadata metadata = {{"classes", "[\"猫\"]"}, {"", ""}};
  save_tensors(path, tensors, metadata);
  expect_same_state(load_tensors(path), tensors);
  EXPECT_EQ(load_metadata(path), metadata);
  save_tensors(path, {});
  EXPECT_TRUE(load_tensors(path).empty());
}

TEST_F(Safetensors, WidensUnalignedTensors) {
  const TensorMap tensors = load(
      R"({"h":{"dtype":"F16","shape":[5],"data_offsets":[1,11]},"__metadata__":null,
          "b":{"dtype":"BF16","shape":[],"data_offsets":[11,13],"note":["x"]},
          "i":{"dtype":"I16","shape":[],"data_offsets":[13,15]},
          "t":{"dtype":"BOOL","shape":[],"data_offsets":[0,1]}} )",
      "\x07\x00\x3C\x01\x80\xFF\x7B\x00\xFC\x00\x7E\x20\xC0\xFE\xFF"s);
  EXPECT_THAT(tensors.at("h").to_vector<float>(),
              ElementsAre(1, -0x1p-24F, 65504, -INFINITY, testing::IsNan()));
  EXPECT_EQ(tensors.at("b").item<float>(), -2.5F);
  EXPECT_EQ(tensors.at("i").item<int>(), -2);
  EXPECT_EQ(tensors.at("t").item<int>(), 1);
}

TEST_F(Safetensors, RefusesBadHeaders) {
  const auto entry = [](const std::string& shape, const std::string& offsets) {
    return R"({"a":{"dtype":"U8","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}}";
  };
  std::string long_shape = "[2";
  for (int axis = 0; axis < 64; ++axis) long_shape += ",1";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "not valid JSON"},
      {"{\"\xFF\":{}}", "UTF-8"},
      {"[]", "must be a JSON object"},
      {R"({"a":{}})", "must have a dtype"},
      {R"({"a":{"dtype":"F8_E5M2"}})", "F8_E5M2"},
      {R"({"__metadata__":{"a":1}})", "must not hold a number"},
      {R"({"__metadata__":{},"__metadata__":{}})", "twice"},
      {entry(std::string(100000, '['), "[0,2]"), "nested too deeply"},
      {entry(long_shape + "]", "[0,2]"), "more than 64"},
      {entry("[-2]", "[0,2]"), "negative"},
      {entry("[0,4294967296,4294967296]", "[0,0]"), "impossibly large"},
      {entry("[2]", "[2,0]"), "takes 2 bytes"},
      {entry("[1]", "[1,2]"), "starts at byte 1"},
      {entry("[1]", "[0,1]"), "the file has 2"},
      {entry("[1000000000000]", "[0,1000000000000]"), "cut short"}};
  for (const auto& bad : cases) {
    EXPECT_THAT(error_of([&] { load(bad.first, "xy"); }),
                AllOf(HasSubstr(path.string()), HasSubstr(bad.second)));
  }
}

TEST_F(Safetensors, RefusesOtherFiles) {
  const auto error = [&] { return error_of([&] { load_tensors(path); }); };
  EXPECT_THAT(error(), HasSubstr("No such file"));
  std::ofstream(path) << "\x01\xe1\xf5\x05\0\0\0\0{}"s;  // The header's length is 100000001.
  EXPECT_THAT(error(), HasSubstr("over the limit of 100000000"));
  save_tensors(path, {{"a", ones({2})}});
  for (auto size = fs::file_size(path); size-- > 0;) {
    fs::resize_file(path, size);
    EXPECT_THAT(error(), HasSubstr(size < 8 ? "too few" : "cut short"));
  }
}

TEST_F(Safetensors, AFailedSaveLeavesTheOldFile) {
  const TensorMap old = {{"a", ones({2})}};
  save_tensors(path, old);
  EXPECT_THAT(error_of([&] { save_tensors(path, {{"\xFF", ones({1})}}); }), HasSubstr("UTF-8"));
  EXPECT_THAT(error_of([&] { save_tensors(path, {{"a", {}}}); }), HasSubstr("is none"));
  EXPECT_THAT(error_of([&] { save_tensors(folder, old); }), HasSubstr("not a regular file"));

  // A limit on file size fails the write midway, as a full disk does.
  rlimit usual = {};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small = {1000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string error = error_of([&] { save_tensors(path, {{"a", ones({1000})}}); });
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_THAT(error, HasSubstr("File too large"));
  expect_same_state(load_tensors(path), old);
  EXPECT_EQ(files_in_folder(), 1);
}

TEST_F(Safetensors, KilledAndConcurrentWritersLeaveOneWholeFile) {
  std::ofstream(folder / ".a.safetensors.partial") << std::string(9999, 'x');
  const auto save_and_load = [&](int size) {
    for (int round = 0; round < 5; ++round) {
      save_tensors(path, {{"a", full({size}, size)}});
      const std::vector<double> values = values_of(load_tensors(path).at("a"));
      EXPECT_THAT(values, testing::Each(static_cast<double>(values.size())));
    }
  };
  std::thread other(save_and_load, 100);
  save_and_load(200);
  other.join();
  EXPECT_EQ(files_in_folder(), 1);
}

}  // namespace
}  // namespace linnet::nn
