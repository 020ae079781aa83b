#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "vision/data/table/rows.h"

// An Error thrown here gives only the cause. The caller adds the context, such as a file name.
namespace linnet::data {

/// Rows under a header, in which one column names images.
class Table {
 public:
  /// Finds the header among the rows above the first one that `names_image` accepts in the images'
  /// column. Without a header, the columns are named "column 1", "column 2" and so on.
  Table(std::vector<TableRow> all, char cell_separator, std::size_t images,
        const std::function<bool(const std::string&)>& names_image);

  const std::vector<std::string>& header() const { return header_; }
  bool has_header() const { return has_header_; }

  /// Returns a column by its exact name, or else by another spelling. Two columns of that name are
  /// an Error.
  std::optional<std::size_t> find_column(const std::string& name) const;
  /// Returns the column of this name. If there is none, the Error names the flag that asked for it.
  std::size_t column(const std::string& name, std::string_view flag) const;

  /// Returns where a row is, for messages: "row 3", or "row 3 of val.csv" if there are several
  /// files.
  std::string place(const TableRow& row) const;

  /// Adds the rows of another file, whose columns are matched by name. Returns the names of those
  /// that this table lacks, which are dropped.
  std::vector<std::string> append(Table other);

  std::vector<TableRow> rows;  ///< The rows below the header.
  std::vector<std::string> files;
  std::size_t image_column;
  char separator;

 private:
  std::vector<std::string> header_;
  bool has_header_ = false;
  std::multimap<std::string, std::size_t> by_key_;
};

/// Returns a key that all spellings of a name in a table share, whatever their spaces and letter
/// case.
std::string spelling_key(std::string_view name);

/// Returns whether a header is a usual one for the images' column, such as "image", "file_name" or
/// "id".
bool is_usual_image_header(const std::string& name);

}  // namespace linnet::data
