#include "ledger/columns.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace holdfast {
namespace {

using nlohmann::json;

template <typename Options, typename Visit>
void visit_options(Options& options, Visit visit) {
  visit("job_store", options.job_store);
  visit("lock_dir", options.lock_dir);
  visit("lock_file_prefix", options.lock_file_prefix);
  visit("slots", options.slots);
  visit("keep_going", options.keep_going);
  visit("from", options.from);
}

std::string dump(const json& value) {
  return value.empty() ? "" : value.dump(-1, ' ', false, json::error_handler_t::replace);
}

template <typename Use>
void parse_next(Rows& rows, Use use) {
  const auto text = rows.next<std::string>();
  try {
    if (!text.empty()) use(json::parse(text));
  } catch (const json::exception&) {
    throw rows.damaged();
  }
}

}  // namespace

std::string to_column(const Strings& list) { return list.empty() ? "" : dump(list); }
std::string to_column(const Params& params) { return params.empty() ? "" : dump(params); }

std::string to_column(const RunOptions& options) {
  json object;
  visit_options(options, [&](const char* key, const auto& option) {
    if (option) object[key] = *option;
  });
  return dump(object);
}

void read_column(Rows& rows, Strings& list) {
  parse_next(rows, [&](const json& value) { value.get_to(list); });
}

void read_column(Rows& rows, Params& params) {
  parse_next(rows, [&](const json& value) { value.get_to(params); });
}

void read_column(Rows& rows, RunOptions& options) {
  parse_next(rows, [&](const json& object) {
    visit_options(options, [&]<typename T>(const char* key, std::optional<T>& option) {
      if (object.contains(key)) option = object[key].get<T>();
    });
  });
}

std::vector<Params> read_all_values(Rows rows) {
  std::vector<Params> all;
  while (rows.step()) read_column(rows, all.emplace_back());
  return all;
}

std::string upsert(std::string_view table, std::string_view key, std::string_view columns) {
  Strings marks;
  Strings changes;
  for (std::string_view rest = columns; !rest.empty();) {
    marks.emplace_back("?");
    changes.push_back(fmt::format("{0} = excluded.{0}", trim(take_until(rest, ','))));
  }
  // The key comes first, and stays as it is.
  changes.erase(changes.begin(), changes.begin() + std::ranges::count(key, ',') + 1);
  return fmt::format("INSERT INTO {} ({}) VALUES ({}) ON CONFLICT ({}) DO UPDATE SET {}", table,
                     columns, join(marks, ", "), key, join(changes, ", "));
}

}  // namespace holdfast
