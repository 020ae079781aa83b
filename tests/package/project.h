#pragma once

#include "tests/cli/process.h"

namespace linnet::fixtures {

/// The project in tests/package/project, with its build folder in `here`.
class UsersProject : public ::testing::Test {
 protected:
  template <typename... Options>
  void configure(const fs::path& sources, const Options&... options) const {
    run({LINNET_CMAKE, "-C", LINNET_SETTINGS, "-S", source_dir / "tests/package/project", "-B",
         "build", "-G", LINNET_GENERATOR, "-DSOURCES=" + sources.string(), options...});
  }
  std::string run(const Command& command) const { return output_of(command, here.path()); }

  Scratch here;
  fs::path source_dir = LINNET_SOURCE_DIR;
};

}  // namespace linnet::fixtures
