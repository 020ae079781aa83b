#include "nn/src/safetensors/other_formats.h"

#include "core/internal/check.h"

namespace linnet::nn::safetensors {

void refuse_other_formats(std::string_view start) {
  // torch.save writes a zip archive, or before PyTorch 1.6 a pickle.
  const bool is_zip = start.starts_with("PK\x03\x04");
  // The upper half of a header's length is zero. The lower half may look like any short signature.
  if (!is_zip && start.find_first_not_of('\0', 4) == std::string_view::npos) return;

  constexpr std::string_view kConvert =
      "In Python, save the model's weights with safetensors.torch.save_file(model.state_dict(), "
      "\"model.safetensors\")";
  if (is_zip || start[0] == '\x80') {
    fail(
        "it is a zip archive or a pickle, as PyTorch's .pt and .pth files are, but Linnet reads "
        "only safetensors. {}",
        kConvert);
  }
  // An ONNX model is a protobuf message, whose first field is a small version number.
  if (start[0] == '\x08' && static_cast<unsigned char>(start[1]) < 0x20) {
    fail(
        "it looks like an ONNX model, which Linnet writes but does not read. Give the safetensors "
        "file that it was exported from, or run it in ONNX Runtime");
  }
  if (start == "version ") {
    fail("it is a Git LFS pointer, not the weights themselves. Fetch them with `git lfs pull`");
  }
  if (start[0] == '<') {
    fail("it is a web page, not a safetensors file. Download the file that the page links to");
  }
  fail("it is not a safetensors file, and Linnet reads no other format, such as .pth or ONNX. {}",
       kConvert);
}

}  // namespace linnet::nn::safetensors
