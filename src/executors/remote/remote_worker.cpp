#include "executors/remote/remote_worker.h"

#include "base/s3_url.h"
#include "store/directory_store.h"

namespace holdfast {
namespace {

// In case the store has been wiped.
constexpr Duration kProvideInterval = 1min;

// The script is too long for an EMR step. An old AWS CLI does not read the endpoint for itself.
constexpr std::string_view kFetch =
    R"(e=${AWS_ENDPOINT_URL_S3:-${AWS_ENDPOINT_URL:-}}; )"
    R"(w=$(aws ${e:+--endpoint-url "$e"} s3 cp "$1/file/$0" -) && exec bash -pc "$w" holdfast "$@")";

}  // namespace

RemoteOwner RemoteOwner::parse(std::string_view owner) {
  const std::string venue{take_until(owner, ',')};
  const std::string allocation{take_until(owner, ',')};
  return {venue, allocation, std::string{take_until(owner, ',')}};
}

void RemoteWorker::provide(Instant now) {
  if (now >= provide_again_) {
    script_name_ = fmt::format("worker-{:x}", stable_hash(kWorkerScript));
    store_.put(Part::file, script_name_, kWorkerScript);
    provide_again_ = now + kProvideInterval;
  }
}

void RemoteWorker::send_stops() {
  std::erase_if(unsent_stops_, [&](const Token& token) {
    try {
      store_.put(Part::stop, token, "stop");
      return true;
    } catch (const Error&) {
      return false;
    }
  });
}

Strings RemoteWorker::command(const std::string& venue) const {
  const std::string& store = store_.location();
  if (in_s3(store)) return {"bash", "-c", std::string{kFetch}, script_name_, store, venue};
  // With -p, bash ignores SHELLOPTS, BASH_ENV and exported functions.
  return {"bash", "-p", DirectoryStore{store}.path(Part::file, script_name_), store, venue};
}

}  // namespace holdfast
