#include "ledger/postgres/link.h"

#include <libpq-fe.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/events.h"
#include "base/late_binding.h"
#include "ledger/postgres/dialect.h"

namespace holdfast::postgres {
namespace {

#define PQ(function) LATE_BOUND("libpq.so.5", PQ##function)

constexpr Oid kBigintType = 20;
constexpr Oid kIntegerType = 23;
constexpr Oid kTextType = 25;
// The server's answers to them must fit in memory.
constexpr std::size_t kMostPending = 512;
// So that the server works on them while this process makes the next.
constexpr std::size_t kSentTogether = 16;
constexpr Duration kSlowAnswer = 1s;

// A plan is made once, perhaps while its tables are empty, and must do when they are large.
constexpr const char* kSettings = R"sql(
    SELECT set_config(name, value, false) FROM (VALUES
      ('search_path', 'holdfast'), ('plan_cache_mode', 'force_generic_plan'), ('jit', 'off'),
      ('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('enable_sort', 'off'),
      ('enable_hashjoin', 'off'), ('enable_mergejoin', 'off'),
      ('max_parallel_workers_per_gather', '0'), ('statement_timeout', '0'), ('lock_timeout', '1s'),
      ('idle_in_transaction_session_timeout', '60s'), ('tcp_keepalives_idle', '30'),
      ('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'))
    ) AS settings (name, value))sql";

// The URL may override those before it. The first five find a silent network within seconds.
template <typename Call>
auto with_parameters(const Address& address, const std::string& application, Call call) {
  const std::array keys{
      "connect_timeout",     "tcp_user_timeout", "keepalives_idle",
      "keepalives_interval", "keepalives_count", "dbname",
      "client_encoding",     "application_name", static_cast<const char*>(nullptr)};
  const std::array values{"3",
                          "5000",
                          "5",
                          "1",
                          "3",
                          address.url.c_str(),
                          "UTF8",
                          application.c_str(),
                          static_cast<const char*>(nullptr)};
  return call(keys.data(), values.data(), 1);
}

std::string first_line(std::string_view message) { return printable(trim(take_line(message))); }

// PostgreSQL takes only UTF-8, and a message may quote anything.
std::string as_utf8(std::string_view bytes) {
  using nlohmann::json;
  std::string text{bytes};
  std::ranges::replace(text, '\0', '\xff');
  return json::parse(json(text).dump(-1, ' ', false, json::error_handler_t::replace));
}

}  // namespace

Address::Address(std::string text) : url(std::move(text)) {
  if (!url.starts_with("postgresql://") && !url.starts_with("postgres://")) {
    throw usage_error("the ledger must be a postgresql:// URL, or be left unset for SQLite");
  }
  // libpq would take a part of such a password for a host or a database, and repeat it.
  const std::string_view rest = std::string_view{url}.substr(url.find("//") + 2);
  const std::size_t at = rest.rfind('@');
  const bool in_query =
      rest.rfind('=', at) != std::string_view::npos && rest.find('?') < rest.rfind('=', at);
  const bool clear = at == std::string_view::npos || in_query || rest.find_first_of("/@") == at;
  PQconninfoOption* options = clear ? PQ(conninfoParse)(url.c_str(), nullptr) : nullptr;
  if (options == nullptr) {
    throw usage_error(
        "the ledger's URL cannot be read. Check the names of its options, and write a password's "
        "@, / and % as %40, %2F and %25, or "
        "put it in ~/.pgpass");
  }
  std::map<std::string_view, std::string> parts;
  for (const PQconninfoOption* option = options; option->keyword != nullptr; ++option) {
    if (option->val != nullptr) parts[option->keyword] = option->val;
  }
  const auto part = [&](std::string_view key, std::string_view before, std::string_view after) {
    return parts.contains(key) ? fmt::format("{}{}{}", before, parts[key], after) : "";
  };
  name = printable(fmt::format("postgresql://{}{}{}{}", part("user", "", "@"), part("host", "", ""),
                               part("port", ":", ""), part("dbname", "/", "")));
  PQ(conninfoFree)(options);
}

bool Trouble::passing() const {
  // The connection; a shutdown or a cancel; a conflict; a standby; an idle session; a lock; memory.
  const std::array prefixes{"08", "57", "40", "25006", "25P03", "55P03", "53200", "53300"};
  return state.empty() ||
         std::ranges::any_of(prefixes, [&](auto prefix) { return state.starts_with(prefix); });
}

class Link::Reply final : public Cursor {
 public:
  std::shared_ptr<Result> result = std::make_shared<Result>();

  bool step() override { return ++row_ < PQ(ntuples)(result->get()); }

  Value at(int column) override {
    const PGresult* rows = result->get();
    if (PQ(getisnull)(rows, row_, column) != 0) return Value::null_of(Value::Type::other);
    const std::string_view text{PQ(getvalue)(rows, row_, column),
                                static_cast<std::size_t>(PQ(getlength)(rows, row_, column))};
    const Oid type = PQ(ftype)(rows, column);
    return type == kBigintType || type == kIntegerType ? Value{parse_integer(text).value()}
                                                       : Value{text};
  }

 private:
  int row_ = -1;
};

Link::Link(const Address& address, LeaderId id, std::function<bool()> give_up)
    : connection_(with_parameters(address, fmt::format("holdfast {}", id), PQ(connectdbParams)),
                  PQ(finish)),
      give_up_(std::move(give_up)) {
  check(PQ(status)(connection_.get()) == CONNECTION_OK ? 1 : 0);
  PQ(setNoticeProcessor)(
      connection_.get(), [](void* /*context*/, const char* /*notice*/) {}, nullptr);
  check(PQ(enterPipelineMode)(connection_.get()));
  send_once(kSettings);
}

bool Link::answers(const Address& address) {
  return with_parameters(address, "holdfast", PQ(pingParams)) == PQPING_OK;
}

void Link::check(int status) const {
  if (status == 0) throw Trouble{first_line(PQ(errorMessage)(connection_.get())), ""};
}

void Link::send_prepared(const char* sql, Database::Values values,
                         std::shared_ptr<Result> destination) {
  if (pending_.size() >= kMostPending) settle();
  const int count = static_cast<int>(values.size());
  const auto [statement, fresh] = statements_.try_emplace(sql, std::to_string(statements_.size()));
  const char* name = statement->second.c_str();
  if (fresh) {
    std::vector<Oid> types;
    for (const Value& value : values)
      types.push_back(value.type == Value::Type::integer ? kBigintType : kTextType);
    check(PQ(sendPrepare)(connection_.get(), name, translate(sql).c_str(), count, types.data()));
    pending_.emplace_back();
  }

  // All go in binary, which for text is the bytes as they are.
  std::vector<std::uint64_t> numbers(values.size());
  std::deque<std::string> mended;
  std::vector<const char*> starts(values.size());
  std::vector<int> sizes(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::string_view bytes = values[i].text.empty() ? "" : values[i].text;
    if (values[i].type == Value::Type::integer) {
      numbers[i] = htobe64(static_cast<std::uint64_t>(values[i].number));
      bytes = {reinterpret_cast<const char*>(&numbers[i]), sizeof numbers[i]};
    } else if (!is_text(bytes)) {
      bytes = mended.emplace_back(as_utf8(bytes));
    }
    starts[i] = values[i].null ? nullptr : bytes.data();
    sizes[i] = static_cast<int>(bytes.size());
  }
  const std::vector<int> binary(values.size(), 1);
  check(PQ(sendQueryPrepared)(connection_.get(), name, count, starts.data(), sizes.data(),
                              binary.data(), 0));
  pending_.push_back(std::move(destination));
  if (pending_.size() % kSentTogether == 0) check(PQ(flush)(connection_.get()) == 0 ? 1 : 0);
}

std::unique_ptr<Cursor> Link::ask(const char* sql, Database::Values values) {
  auto reply = std::make_unique<Reply>();
  send_prepared(sql, values, reply->result);
  return reply;
}

void Link::send(const char* sql, Database::Values values) { send_prepared(sql, values, nullptr); }

void Link::send_once(const std::string& sql) {
  check(PQ(sendQueryParams)(connection_.get(), sql.c_str(), 0, nullptr, nullptr, nullptr, nullptr,
                            0));
  pending_.emplace_back();
}

Link::Result Link::next_result() {
  while (PQ(isBusy)(connection_.get()) != 0) {
    std::array<pollfd, 1> source{{{fd(), POLLIN}}};
    wait_for(source, steady_now() + kSlowAnswer);
    if (source[0].revents == 0 && give_up_()) throw Trouble{"it does not answer", ""};
    check(PQ(consumeInput)(connection_.get()));
  }
  return {PQ(getResult)(connection_.get()), PQ(clear)};
}

void Link::settle() {
  check(PQ(pipelineSync)(connection_.get()));
  for (; !pending_.empty(); pending_.pop_front()) {
    Result result = next_result();
    const ExecStatusType status = PQ(resultStatus)(result.get());
    if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK) {
      const char* state = PQ(resultErrorField)(result.get(), PG_DIAG_SQLSTATE);
      check(state == nullptr ? 0 : 1);
      throw Trouble{first_line(PQ(resultErrorField)(result.get(), PG_DIAG_MESSAGE_PRIMARY)), state};
    }
    if (pending_.front()) *pending_.front() = std::move(result);
    // Each command's results end with a null.
    next_result();
  }
  check(PQ(resultStatus)(next_result().get()) == PGRES_PIPELINE_SYNC ? 1 : 0);
}

bool Link::take_notifications() {
  check(PQ(consumeInput)(connection_.get()));
  bool any = false;
  while (PGnotify* notification = PQ(notifies)(connection_.get())) {
    any = any || notification->be_pid != PQ(backendPID)(connection_.get());
    PQ(freemem)(notification);
  }
  return any;
}

int Link::fd() const { return PQ(socket)(connection_.get()); }

}  // namespace holdfast::postgres
