#pragma once

#include <nlohmann/json.hpp>

#include "tests/cli/process.h"

namespace linnet::fixtures {

using Json = nlohmann::json;
using ::testing::HasSubstr;
using ::testing::Not;

class Cli : public ::testing::Test {
 protected:
  static Command linnet(const std::string& words) {
    Command command = {LINNET_COMMAND};
    std::istringstream stream(words);
    for (std::string word; stream >> word;) command.push_back(word);
    return command;
  }
  Outcome run(const std::string& words) const {
    return Process(linnet(words), here.path()).finish();
  }
  std::string text(const std::string& words) const { return output_of(linnet(words), here.path()); }
  Json json(const std::string& words) const { return Json::parse(text(words + " --json")); }

  Scratch here;
};

inline std::vector<Json> json_lines(const std::string& text) {
  std::vector<Json> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(Json::parse(line));
  return lines;
}

}  // namespace linnet::fixtures
