#include "ledger/postgres/dialect.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace holdfast::postgres {
namespace {

bool is_long(std::string_view column) { return column == "item" || column == "name"; }

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

// Shortens the long columns in the first list in brackets from `from` on, and gives that list.
std::string shorten_list(std::string& sql, std::size_t from) {
  const std::size_t open = sql.find('(', from) + 1;
  const std::size_t size = sql.find(')', open) - open;
  Strings columns;
  for (std::string_view rest{sql.data() + open, size}; !rest.empty();) {
    const std::string_view column = trim(take_until(rest, ','));
    columns.push_back(is_long(column) ? fmt::format("short({})", column) : std::string{column});
  }
  std::string list = join(columns, ", ");
  sql.replace(open, size, list);
  return list;
}

std::string number_parameters(std::string_view sql) {
  std::string numbered;
  std::int64_t highest = 0;
  for (std::size_t mark = 0; (mark = sql.find('?')) != std::string_view::npos;) {
    const std::size_t end = std::min(sql.find_first_not_of("0123456789", mark + 1), sql.size());
    const std::int64_t number =
        parse_integer(sql.substr(mark + 1, end - mark - 1)).value_or(highest + 1);
    highest = std::max(highest, number);
    numbered += fmt::format("{}${}", sql.substr(0, mark), number);
    sql.remove_prefix(end);
  }
  return numbered.append(sql);
}

}  // namespace

std::string translate(std::string_view original) {
  constexpr std::string_view kHint = " INDEXED BY ";
  std::string sql = number_parameters(original);
  for (std::size_t at = 0; (at = sql.find(kHint)) != std::string::npos;) {
    sql.erase(at, sql.find(' ', at + kHint.size()) - at);
  }
  for (const std::string column : {"item", "name"}) {
    const std::string comparison = fmt::format(" {} = ", column);
    for (std::size_t at = 0; (at = sql.find(comparison, at)) != std::string::npos; ++at) {
      const std::size_t operand = at + comparison.size();
      const std::size_t end = std::min(sql.find_first_of(" \n)", operand), sql.size());
      sql.replace(
          at, end - at,
          fmt::format(" short({}) = short({})", column, sql.substr(operand, end - operand)));
    }
  }
  if (const std::size_t at = sql.find("ON CONFLICT ("); at != std::string::npos)
    shorten_list(sql, at);
  return sql;
}

Strings translate_schema(const std::string& statements) {
  constexpr std::string_view kKey = ",\n  PRIMARY KEY (";
  const std::string typed = replace_all(
      replace_all(replace_all(statements, " INTEGER", " BIGINT"), " TEXT", R"( TEXT COLLATE "C")"),
      " WITHOUT ROWID", "");
  Strings all;
  for (std::string_view rest = trim(typed); !rest.empty();) {
    std::string sql{trim(take_until(rest, ';'))};
    std::string index;
    if (sql.find("INDEX ") != std::string::npos) {
      shorten_list(sql, 0);
    } else if (const std::size_t key = sql.find(kKey); key != std::string::npos) {
      // A primary key cannot hold an expression.
      const std::string list = shorten_list(sql, key);
      std::string_view table =
          std::string_view{sql}.substr(std::string_view{"CREATE TABLE "}.size());
      if (list.find("short(") != std::string::npos) {
        index =
            fmt::format("CREATE UNIQUE INDEX {0}_key ON {0} ({1})", take_until(table, ' '), list);
        sql.erase(key, kKey.size() + list.size() + 1);
      }
    }
    all.push_back(std::move(sql));
    if (!index.empty()) all.push_back(std::move(index));
  }
  return all;
}

}  // namespace holdfast::postgres
