#include "tests/package/project.h"

namespace linnet::fixtures {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

// These only configure. scripts/check-packages fetches and builds.
class Subproject : public UsersProject {
 protected:
  void configure_with(const std::string& build_type) const {
    // Flags from the environment would pass for Linnet's.
    configure(source_dir / "examples/my_network.cpp", "-DLINNET_URL=unused",
              "-DFETCHCONTENT_SOURCE_DIR_LINNET=" + source_dir.string(),
              "-DCMAKE_CXX_FLAGS=", "-DCMAKE_BUILD_TYPE=" + build_type);
  }

  /// The commands that compile files whose path in the checkout starts with `prefix`.
  std::vector<std::string> commands_for(const std::string& prefix) const {
    std::vector<std::string> commands;
    std::ifstream database(here / "build/compile_commands.json");
    for (std::string line, command; std::getline(database, line);) {
      if (line.find("\"command\": ") != std::string::npos) command = line;
      if (line.find("\"file\": \"" + (source_dir / prefix).string()) != std::string::npos) {
        commands.push_back(command);
      }
    }
    return commands;
  }
};

TEST_F(Subproject, AddsOnlyItsLibrariesAndOptimisesOnlyThem) {
  configure_with("");
  EXPECT_THAT(commands_for("ops/kernels/"),
              ::testing::AllOf(Not(::testing::IsEmpty()), ::testing::Each(HasSubstr(" -O3 "))));
  EXPECT_THAT(commands_for("examples/"), ::testing::ElementsAre(Not(ContainsRegex(" -[DOWfm]"))));
  for (const char* folder : {"tests/", "cli/", "bench/"}) {
    EXPECT_THAT(commands_for(folder), ::testing::IsEmpty());
  }

  const std::string cache = contents(here / "build/CMakeCache.txt");
  EXPECT_THAT(cache, HasSubstr("\nCMAKE_BUILD_TYPE:STRING=\n"));
  EXPECT_THAT(cache, Not(ContainsRegex("\n(CPACK_|CMAKE_INSTALL_LIBDIR)")));
  run({LINNET_CMAKE, "--install", "build", "--prefix", here / "prefix"});
  EXPECT_FALSE(fs::exists(here / "prefix"));

  configure_with("Debug");
  EXPECT_THAT(commands_for("ops/kernels/"), ::testing::Each(Not(HasSubstr(" -O"))));
}

}  // namespace
}  // namespace linnet::fixtures
