#pragma once

#include <cellflow/detail/function.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/batch/batch_options.hpp"
#include "runtime/batch/row_maker.hpp"
#include "runtime/batch/row_writer.hpp"
#include "runtime/workflow/compiled_rows.hpp"

namespace cellflow::detail {

// What a record's result is made for.
struct ResultFormat {
  std::vector<Destination> destinations{};
  bool raw_csv = false;
  bool is_saved = false;

  // If this is set and returns false, a tile need not make the JSON that is only saved.
  std::function<bool()> tiles_are_saved{};
};

// Makes the results of records. A result is a text of parts: the rows for each destination, one after another, and then
// the size of each part but the last, in four bytes.
//
// If a record gives one row of JSON or CSV and nothing else, what is saved of it is that row as a JSON object, from
// which a resumed batch can write either format. For CSV that takes a further part. Any other result is saved as it is.
//
// Threads: any number, once keep_columns() has been called.
class ResultMaker {
 public:
  // `rows` has an entry for each destination. Their expressions read `argument_count` arguments.
  ResultMaker(std::vector<CompiledRows> rows, std::size_t argument_count, ResultFormat format);

  // Whether keep_columns() needs the columns of the input.
  bool needs_columns() const noexcept;
  void keep_columns(const std::vector<std::string>& names);

  // Whether some destination keeps all columns, and all that do are Parquet.
  bool keeps_all_only_in_parquet() const noexcept;

  // Leaves the kept columns out of the rows, so that the Parquet helper can copy them from the input.
  void leave_kept_columns() noexcept;

  std::size_t destination_count() const noexcept { return rows_.size(); }
  const CompiledRows& rows(std::size_t destination) const noexcept { return rows_[destination]; }
  const RowWriter& writer(std::size_t destination) const noexcept { return writers_[destination]; }

  // Makes the Function of a helper that publishes the result.
  static std::unique_ptr<const Function> function(std::shared_ptr<const ResultMaker> maker);

  std::string_view part(std::string_view result, std::size_t position) const noexcept {
    return writers_.size() == 1 ? result : one_of_several_parts(result, position);
  }

  // Returns a text that differs between two batches unless each can use the other's saved results. It is empty where
  // those are JSON objects.
  std::string saved_form() const;

  // Returns what is saved of a result, which is never empty. It may point into `room`.
  std::string_view saved_text(std::string_view result, std::string& room) const;

  // The opposite. The result lasts until this thread makes another.
  std::string_view result_of_saved(std::string_view saved) const;

 private:
  class Helper;

  std::string_view one_of_several_parts(std::string_view result, std::size_t position) const noexcept;
  Value make_one(cel::Scope& scope) const;
  void make_tile(TileCall& call) const;
  void join_tile(TileCall& call, std::span<const RowTarget> targets) const;

  const std::vector<CompiledRows> rows_;
  const std::size_t argument_count_;
  const ResultFormat format_;
  bool saves_objects_ = false;
  std::vector<RowWriter> writers_;  // one for each part
};

}  // namespace cellflow::detail
