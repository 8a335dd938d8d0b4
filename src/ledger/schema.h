#pragma once

#include "ledger/database.h"

namespace holdfast {

// 0 for a database that has no tables of ours.
std::int64_t format_of(Database& database);

// Brings the tables up to this release's format, in one transaction. Throws if they are newer.
void migrate(Database& database, const std::string& path);

}  // namespace holdfast
