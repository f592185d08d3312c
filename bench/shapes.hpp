// The shapes of file that the batch is measured on. Each has its records, and the same job written for each system.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "work.hpp"

namespace bench {

struct Shape {
  struct Record {
    std::string line;
    std::vector<std::string> answer;  // the fields of its output; none if the job drops the record
  };

  std::string input() const { return name + (is_csv ? ".csv" : ".jsonl"); }
  std::string output() const { return is_csv ? "out.csv" : "out.jsonl"; }

  std::string name;
  std::string description;
  Int records;
  bool is_csv;
  std::string header;
  Record (*record)(Int id);

  std::string workflow;
  std::string sql;     // DuckDB's query
  std::string polars;  // an expression that gives a LazyFrame
};

const std::array<Shape, 5>& shapes();

}  // namespace bench
