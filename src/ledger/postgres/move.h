#pragma once

#include "ledger/postgres/pg_ledger.h"
#include "ledger/sqlite/sqlite_ledger.h"

namespace holdfast {

// Copies all of `from` into `to`, which must be new, and leaves `from` refusing every other use. It
// can be repeated after any failure. Throws an Error if `from` has a live leader.
void move_ledger(SqliteLedger& from, PgLedger& to);

// Throws a usage error if `ledger` is new, and the directory has a ledger with runs that has not
// been moved.
void refuse_to_leave_behind(const std::string& state_directory, PgLedger& ledger);

}  // namespace holdfast
