#pragma once

#include <string>

#include "ledger/database.h"
#include "ports/records.h"

// Values that the ledger stores as JSON. An empty one is stored as the empty string.
namespace holdfast {

std::string to_column(const Strings& list);
std::string to_column(const Params& params);
std::string to_column(const RunOptions& options);

// Reads the next column.
void read_column(Rows& rows, Strings& list);
void read_column(Rows& rows, Params& params);
void read_column(Rows& rows, RunOptions& options);

// The first column of every row.
std::vector<Params> read_all_values(Rows rows);

// An INSERT of all `columns`, which replaces the row that has the same `key`: the first of them.
// Both are lists with commas.
std::string upsert(std::string_view table, std::string_view key, std::string_view columns);

}  // namespace holdfast
