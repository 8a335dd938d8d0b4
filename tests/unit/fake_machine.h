#pragma once

#include <map>
#include <random>

#include "ports/lock_files.h"
#include "ports/machine.h"

namespace holdfast {

// A job store in memory, which shows a worker's writes late, or never, and can be unreadable.
class FakeStore final : public JobStore {
 public:
  explicit FakeStore(const Instant& now) : now_(now) {}

  bool readable = true;

  void put_late(Part part, const std::string& name, std::string_view bytes, Duration lag) {
    objects_[{part, name}] = {std::string{bytes}, now_ + lag};
  }
  // As a worker sees it, whatever ails the leader's side.
  std::optional<std::string> peek(Part part, const std::string& name) {
    const auto found = objects_.find({part, name});
    if (found == objects_.end() || found->second.visible > now_) return std::nullopt;
    return found->second.bytes;
  }
  std::string claim_as_worker(const Token& token, std::string_view owner) {
    return objects_.try_emplace({Part::claim, token}, Object{std::string{owner}})
        .first->second.bytes;
  }

  void prepare() override {}
  void put(Part part, const std::string& name, std::string_view bytes) override {
    put_late(part, name, bytes, 0s);
  }
  Answer<std::optional<std::string>> get(Part part, const std::string& name,
                                         Instant /*since*/) override {
    if (!readable) return Doubt{"the store is down"};
    return peek(part, name);
  }
  Answer<std::string> claim(const Token& token, std::string_view owner,
                            Instant /*since*/) override {
    if (!readable) return Doubt{"the store is down"};
    return claim_as_worker(token, owner);
  }
  bool remove(Part part, const std::string& name) override {
    if (readable) objects_.erase({part, name});
    return readable;
  }
  Strings list(Part part) override {
    Strings names;
    for (const auto& [key, object] : objects_) {
      if (key.first == part) names.push_back(key.second);
    }
    return names;
  }
  std::string read_log(const Token& token, std::optional<std::int64_t> offset,
                       std::size_t most) override {
    const std::string log = peek(Part::log, token).value_or("");
    const std::size_t from =
        offset ? static_cast<std::size_t>(*offset) : log.size() - std::min(most, log.size());
    return log.substr(std::min(from, log.size()), most);
  }
  [[nodiscard]] const std::string& location() const override { return location_; }

 private:
  struct Object {
    std::string bytes;
    Instant visible;
  };

  const Instant& now_;
  std::string location_ = "memory";
  std::map<std::pair<Part, std::string>, Object> objects_;
};

// A clock that moves only when told to, and outputs that may show late.
class FakeMachine final : public Machine, public LockFiles {
 public:
  Instant clock{1h};
  FakeStore store{clock};
  // When each output, of kOutputBytes, comes into view.
  std::map<std::string, Instant> outputs;
  static constexpr std::int64_t kOutputBytes = 7;

  Time time() override { return Time{std::chrono::years{57}} + clock.time_since_epoch(); }
  Instant now() override { return clock; }
  std::uint64_t random() override { return random_(); }
  Answer<OutputState> look_at(const std::string& path, Instant /*since*/) override {
    const auto found = outputs.find(path);
    if (found == outputs.end() || found->second > clock) return OutputState{};
    return OutputState{path, OutputState::Kind::file, kOutputBytes};
  }
  std::string read_lines(const std::string& path) override { throw usage_error("no {}", path); }
  Shipment ship(JobStore& /*store*/, const std::string& /*ledger*/,
                const std::string& path) override {
    throw usage_error("no {}", path);
  }
  std::string summary(const Run& /*run*/) override { return ""; }
  JobStore& job_store(const RunOptions& /*options*/, const ExecutorSpec* /*spec*/) override {
    return store;
  }
  Executor& open_executor(const ExecutorSpec& spec) override {
    throw usage_error("no {}", spec.name);
  }

  std::variant<std::unique_ptr<LockFile>, ForeignLock> take(const Run& /*run*/,
                                                            const Strings& /*names*/) override {
    return std::make_unique<NoFile>();
  }

 private:
  struct NoFile final : LockFile {
    [[nodiscard]] Strings identities() const override { return {}; }
    [[nodiscard]] int descriptor() const override { return -1; }
    void remove() override {}
  };

  std::mt19937_64 random_;
};

}  // namespace holdfast
