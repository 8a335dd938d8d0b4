#pragma once

#include "ledger/postgres/link.h"

namespace holdfast::postgres {

// The schema `holdfast` of a PostgreSQL database. Writers take turns through one advisory lock.
//
// It rides out an outage. Outside a transaction it waits, reconnects and asks again. Within one it
// throws a LedgerOutage, once it knows that nothing was committed. Only INT or TERM, if the process
// has them blocked, makes it give up.
class PgDatabase final : public Database {
 public:
  // Whether it also waits for a server that is not up when it is first needed.
  enum class Start : std::uint8_t { at_once, patient };

  PgDatabase(Address address, LeaderId id, Start start);

  void query_each(const char* sql, std::size_t count,
                  const std::function<std::vector<Value>(std::size_t)>& values,
                  const std::function<void(std::size_t, Rows)>& read) override;
  void freeze() override;
  void thaw() override;
  std::int64_t format() override;
  void upgrade(const std::string& statements, std::int64_t format) override;
  [[nodiscard]] const std::string& name() const override { return address_.name; }

  // Drops any transaction, and runs a last statement if that can be done at once.
  void say_farewell(const std::string& sql) noexcept;

  [[nodiscard]] const Address& address() const { return address_; }
  // Differs after each new connection.
  [[nodiscard]] int connections() const { return connections_; }
  // Differs after each commit of another process.
  std::int64_t others_commits();
  // From now on, the commits of other processes make fd() readable.
  void listen();
  [[nodiscard]] int fd() const { return listening_ && link_ ? link_->fd() : -1; }
  // Whether there may have been one since the last call.
  bool take_notifications();

 private:
  std::unique_ptr<Cursor> open(const char* sql, Values values) override;
  void send(const char* sql, Values values) override;
  bool start_transaction() override;
  void commit_transaction() override;

  // Does `work` on a connection, again and again if no transaction is at stake.
  void use(const std::function<void(Link&)>& work);
  void connect();
  // Drops the connection, and throws unless another may fare better.
  void absorb(const Trouble& trouble);
  void wait_out(const Trouble& trouble);
  // For a commit whose reply was lost.
  bool was_committed(std::int64_t serial);

  Address address_;
  LeaderId id_;
  Start start_;
  std::optional<Link> link_;
  int connections_ = 0;
  bool frozen_ = false;
  bool leaving_ = false;
  bool has_tables_ = false;
  bool listening_ = false;
  bool may_have_missed_ = false;
  // Whether the user has been told of the outage.
  bool complained_ = false;
  std::int64_t serial_ = 0;
  std::int64_t own_commits_ = 0;
  std::int64_t seen_ = -1;
};

}  // namespace holdfast::postgres
