#pragma once

#include <deque>
#include <unordered_map>

#include "ledger/database.h"

struct pg_conn;
struct pg_result;

namespace holdfast::postgres {

// A postgresql:// URL that libpq can read.
struct Address {
  // Throws a usage error, which shows nothing of the URL.
  explicit Address(std::string text);

  std::string url;
  // With no password.
  std::string name;
};

// The server has refused a statement, or the connection has failed.
struct Trouble : std::runtime_error {
  Trouble(const std::string& message, std::string sql_state)
      : std::runtime_error(message), state(std::move(sql_state)) {}
  // Whether a new connection may fare better.
  [[nodiscard]] bool passing() const;

  // Empty if the server said nothing.
  std::string state;
};

// One connection. Statements are prepared once, and go out together when an answer is wanted.
// Everything throws Trouble, after which the Link is of no more use.
class Link {
 public:
  // `give_up` is asked now and then while the server is slow to answer.
  Link(const Address& address, LeaderId id, std::function<bool()> give_up);

  // The rows are there after the next settle().
  std::unique_ptr<Cursor> ask(const char* sql, Database::Values values = {});
  void send(const char* sql, Database::Values values = {});
  // For a statement in PostgreSQL's own dialect that is not worth keeping.
  void send_once(const std::string& sql);
  // Waits for all that was sent.
  void settle();

  // Whether another session has notified this one since the last call.
  bool take_notifications();
  [[nodiscard]] int fd() const;

  // Whether a server is up there, whatever it makes of us.
  static bool answers(const Address& address);

 private:
  class Reply;
  using Result = std::shared_ptr<pg_result>;

  void send_prepared(const char* sql, Database::Values values, std::shared_ptr<Result> destination);
  Result next_result();
  void check(int status) const;

  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
  std::function<bool()> give_up_;
  std::unordered_map<const char*, std::string> statements_;
  // For each command under way, where its result goes; null for nowhere.
  std::deque<std::shared_ptr<Result>> pending_;
};

}  // namespace holdfast::postgres
