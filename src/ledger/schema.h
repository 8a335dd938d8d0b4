#pragma once

#include "ledger/database.h"

namespace holdfast {

// Brings the tables up to this release's format, in one transaction that waits for any other.
// Throws if they are newer.
void migrate(Database& database, const std::string& name);

}  // namespace holdfast
