#include "engine/retention.h"

#include "ports/exchange.h"

namespace holdfast {
namespace {

std::size_t remove_all(JobStore& store, Part part, const Strings& names) {
  for (const auto& name : names) {
    if (!store.remove(part, name)) {
      throw broken_error("cannot remove {}.{} from {}", name, name_of(part), store.location());
    }
  }
  store.flush();
  return names.size();
}

}  // namespace

std::size_t forget_runs(Ledger& ledger, Time time) {
  constexpr std::size_t kRunsPerCommit = 2000;
  std::size_t total = 0;
  for (std::size_t count = kRunsPerCommit; count == kRunsPerCommit; total += count) {
    outlast_outages([&] {
      count = ledger.runs().forget_ended_before(time, kRunsPerCommit);
      ledger.commit();
    });
  }
  return total;
}

std::size_t sweep_store(Ledger& ledger, JobStore& store, bool shared) {
  const std::string ours = shared ? ledger.id() + "-" : ledger.lineage();
  // A higher id may belong to a run whose first commit is under way.
  const RunId last = ledger.runs().last_id();
  std::size_t removed = 0;
  for (const Part part :
       {Part::body, Part::claim, Part::receipt, Part::stop, Part::pulse, Part::params,
        Part::message, Part::summary, Part::manifest, Part::values, Part::log}) {
    Strings names = store.list(part);
    std::erase_if(names, [&](const std::string& name) {
      const auto run = run_of(name);
      return !name.starts_with(ours) || !run || *run > last || ledger.runs().find(*run);
    });
    removed += remove_all(store, part, names);
  }

  Strings files = store.list(Part::file);
  std::erase_if(files, [&](const std::string& name) { return !name.starts_with(ours); });
  if (files.empty()) return removed;
  // Runs share files, and a leader remembers those that it has put. None can start meanwhile.
  ledger.begin();
  if (!ledger.has_server() && ledger.runs().under_way().empty())
    removed += remove_all(store, Part::file, files);
  ledger.commit();
  return removed;
}

}  // namespace holdfast
