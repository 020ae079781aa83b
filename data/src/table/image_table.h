#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "data/src/table/rows.h"

namespace linnet::data {

/// A CSV file in which one column names images. Those paths are what tells its separator and its
/// header, whatever stands above that.
class ImageTable {
 public:
  /// `column` is the images', or empty.
  ImageTable(const std::filesystem::path& file, const std::string& column);

  /// By its exact name, or else in any letter case. Two of that name are an Error.
  std::optional<std::size_t> find_column(const std::string& name) const;
  /// As that, but an Error that names the flag if there is none.
  std::size_t column(const std::string& name, std::string_view flag) const;
  /// The file that a cell names, if it is there.
  std::optional<std::filesystem::path> locate(std::string cell) const;

  std::vector<std::string> header;
  std::vector<TableRow> rows;  ///< Below the header.
  std::size_t image_column = 0;
  char separator = ',';

 private:
  std::vector<std::int64_t> count_images(const std::vector<TableRow>& candidates) const;
  void choose_separator(const std::string& text);
  void take_header(std::size_t column);

  std::filesystem::path folder_;
  /// If the cells are not paths: the images beside the table and in images/, by name and by stem.
  std::multimap<std::string, std::filesystem::path> by_name_;
};

}  // namespace linnet::data
