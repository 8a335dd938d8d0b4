#pragma once

#include "base/text.h"

namespace holdfast::postgres {

// The ledger's SQL, as PostgreSQL needs it.
//
// An entry of its indexes may have some 2,700 bytes, and an item or the name of a lock may have
// more. So those two columns are indexed and compared through the function `short`.

// Numbers its parameters, and drops INDEXED BY.
std::string translate(std::string_view original);
// The statements of a migration, each by itself.
Strings translate_schema(const std::string& statements);

}  // namespace holdfast::postgres
