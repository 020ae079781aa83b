#pragma once

#include <linnet/models.h>

#include <string>
#include <vector>

namespace linnet::test {

/// Under the sanitizers the large ones take minutes, and run no kernel that other tests leave out.
inline std::vector<std::string> tested_models() {
#ifdef LINNET_SANITIZE
  return {"mobilenet_small", "mobilenetv2_050", "mobilenetv3_small_100", "mobilenetv4_conv_small",
          "efficientnet_b0", "resnet18",        "convnext_atto"};
#else
  return nn::model_names();
#endif
}

}  // namespace linnet::test
