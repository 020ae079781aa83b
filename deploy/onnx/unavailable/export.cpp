// Stands in for onnx/ in a build without the library.
#include <linnet/onnx.h>

#include "core/internal/check.h"

namespace linnet::deploy {

std::vector<std::string> export_onnx(const std::filesystem::path& /*path*/, const Graph& /*graph*/,
                                     const OnnxOptions& /*options*/) {
  fail(
      "export_onnx: Linnet was built without ONNX; install it and protobuf (on Debian, libonnx-dev "
      "and libprotobuf-dev), and build again");
}

}  // namespace linnet::deploy
