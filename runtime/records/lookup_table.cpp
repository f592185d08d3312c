#include "runtime/records/lookup_table.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "runtime/expression/functions.hpp"
#include "runtime/expression/term.hpp"
#include "runtime/records/input_chain.hpp"
#include "runtime/records/record_key.hpp"
#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t most_table_bytes = std::size_t{2} << 30U;

class TableBuilder {
 public:
  explicit TableBuilder(const TableSource& source) : source_(source), layout_(source.layout) {
    layout_.whole_record = layout_.fields.empty();
    key_field_ = static_cast<std::size_t>(std::ranges::find(layout_.fields, source.key, &InputField::name) -
                                          layout_.fields.begin());
    if (key_field_ == layout_.fields.size()) layout_.fields.push_back({.name = source.key, .column = source.key});
    layout_.fields[key_field_].may_be_empty = true;
  }

  const RecordLayout& layout() const noexcept { return layout_; }

  void add(const InputRecord& record) {
    if (record.problem != nullptr) throw Error(record.problem);
    List values(layout_.size());
    record.source->format().read(record.text, values.data());
    const Value key = cel::table_key(values[key_field_]);
    if (key.as_string().empty()) {
      ++rows_without_key_;
      return;
    }
    Map columns;
    for (std::size_t i = 0; i < source_.layout.fields.size(); ++i)
      columns.set(layout_.fields[i].name, std::move(values[i]));
    const Value entry = layout_.whole_record ? std::move(values.back()) : Value(std::move(columns));
    constexpr std::size_t bytes_of_indexing = 200;
    bytes_ += (2 * key.as_string().size()) + cel::own_bytes(entry) + bytes_of_indexing;
    if (bytes_ > most_table_bytes)
      throw Error("the table needs more than 2 GiB of memory; give it fewer columns or rows");
    digest_ = ByteReader(key_of(to_bytes(List{key, entry}), digest_).bytes()).fixed();
    add_entry(key.as_string(), entry, record.line);
  }

  LookupTable finish(std::vector<std::string> notes) {
    if (rows_without_key_ != 0)
      notes.push_back(source_.path +
                      ": note: rows with an empty key are left out: " + std::to_string(rows_without_key_));
    if (rows_.empty()) notes.push_back(source_.path + ": note: the table has no rows");
    Map entries;
    for (const auto& [key, position] : positions_) {
      List& rows = rows_[position.as<std::size_t>()].entries;
      entries.set(key, source_.has_many ? Value(std::move(rows)) : rows[0]);
      rows = List();
    }
    const std::string description = std::to_string(entries.size()) + (source_.has_many ? " lists" : " entries") +
                                    " with the checksum " + std::to_string(digest_);
    return {std::move(entries), description, std::move(notes)};
  }

 private:
  struct RowsOfKey {
    std::uint64_t first_line;
    List entries;
  };

  void add_entry(std::string_view key, const Value& entry, std::uint64_t line) {
    const Value* const position = positions_.find(key);
    if (position == nullptr) {
      positions_.set(std::string(key), rows_.size());
      rows_.push_back({line, List{entry}});
      return;
    }
    RowsOfKey& rows = rows_[position->as<std::size_t>()];
    if (!source_.has_many) {
      throw Error("the key " + short_json(key) + " is on line " + std::to_string(rows.first_line) + " and on line " +
                  std::to_string(line) + "; with \"many: true\", each key has a list of its rows");
    }
    rows.entries.push_back(entry);
  }

  const TableSource& source_;
  RecordLayout layout_;
  std::size_t key_field_ = 0;
  Map positions_;  // of each key in rows_
  std::vector<RowsOfKey> rows_;
  std::size_t bytes_ = 0;
  std::uint64_t digest_ = 0;
  std::uint64_t rows_without_key_ = 0;
};

}  // namespace

LookupTable read_lookup_table(const TableSource& source) {
  TableBuilder builder(source);
  InputChain input({source.path}, source.options, builder.layout(), /*needs_columns=*/false);
  while (const std::unique_ptr<Chunk> chunk = input.read({})) {
    InputChain::split(*chunk);
    input.join(*chunk);
    for (const InputRecord& record : chunk->records) {
      try {
        builder.add(record);
      } catch (const Error& error) {
        throw Error(source.path + ':' + std::to_string(record.line) + ": " + error.what());
      }
    }
  }
  input.check_for_fault();
  std::vector<std::string> notes = input.take_notes();
  for (std::string& note : input.last_notes()) notes.push_back(std::move(note));
  return builder.finish(std::move(notes));
}

}  // namespace cellflow::detail
