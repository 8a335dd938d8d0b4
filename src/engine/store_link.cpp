#include "engine/store_link.h"

namespace holdfast {
namespace {

// An answer this old will do, so that runs which start together ask once.
constexpr Duration kFreshEnough = 5s;

}  // namespace

Answer<std::string> store_identity(JobStore& store, Machine& machine, Instant since) {
  return store.claim(kStoreIdentity, fmt::format("{:016x}", machine.random()), since);
}

bool StoreLink::open(Machine& machine) {
  if (!since_) since_ = machine.now() - kFreshEnough;
  auto answer = store_identity(store_, machine, *since_);
  const auto* doubt = std::get_if<Doubt>(&answer);
  if (doubt == nullptr || doubt->kind == Doubt::Kind::fault) {
    identity_ = certain(std::move(answer));
    wait_ = {};
  } else if (!doubt->is_pending()) {
    wait_ = {fmt::format("the job store ({})", doubt->why)};
    since_.reset();
  }
  return is_open();
}

}  // namespace holdfast
