#pragma once

#include <fmt/ranges.h>

#include "tests/vision/data/fixtures.h"

namespace linnet::data {

using Rows = std::vector<std::vector<double>>;

class Tables : public testing::Test {
 protected:
  void SetUp() override {
    for (int i = 0; i < 40; ++i)
      folder_.write(fmt::format("img/{}.png", i), encode_png(noise_image(8, 1, i)));
  }

  Splits open_text(std::string_view text, const TargetFormat& format = {}) const {
    return open(folder_.write("t.csv", bytes_of(text)), {.targets = format});
  }

  /// A row for each cell, of which the last is held out.
  Splits open_cells(const std::string& header, const Names& cells, const TargetFormat& format = {},
                    char separator = ',') const {
    std::string text = fmt::format("image{0}split{0}{1}\n", separator, header);
    for (std::size_t i = 0; i < cells.size(); ++i) {
      text += fmt::format("img/{1}.png{0}{2}{0}{3}\n", separator, i,
                          i + 1 < cells.size() ? "train" : "val", cells[i]);
    }
    return open_text(text, format);
  }

  static Rows rows_of(const Splits& splits) {
    Rows rows;
    for (const Dataset& part : {splits.train, splits.validation}) {
      for (std::int64_t i = 0; i < part.size(); ++i) rows.push_back(part.values(i));
    }
    return rows;
  }

  static std::string warning(const Splits& splits, std::string_view kind) {
    const auto found = std::ranges::find(splits.findings, kind, &Finding::kind);
    return found == splits.findings.end() ? "none" : found->message;
  }

  static std::string notes_of(const Splits& splits) {
    return fmt::format("{}", fmt::join(splits.notes, "\n"));
  }

  /// A header, and then for each of `count` images its path and the cells that `rest` gives.
  static std::string table_of(const std::string& header, int count,
                              const std::function<std::string(int)>& rest) {
    std::string text = "image," + header + "\n";
    for (int i = 0; i < count; ++i) text += fmt::format("img/{}.png,{}\n", i, rest(i));
    return text;
  }

  static Numbers sizes_of(const Splits& splits) {
    return {splits.train.size(), splits.validation.size(), splits.test.size()};
  }

  TempFolder folder_;
};

}  // namespace linnet::data
