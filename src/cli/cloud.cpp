#include "cli/cloud.h"

#include <algorithm>

#include "store/directory_store.h"
#include "store/s3/s3_store.h"

namespace holdfast {

aws::Emr& Cloud::emr(const std::string& region) {
  return emr_.try_emplace(region, network, region).first->second;
}

JobStore& Cloud::store(const std::string& location, const std::string& region) {
  std::unique_ptr<JobStore>& store = stores_[location];
  if (store) return *store;
  if (const auto url = S3Url::parse(location)) {
    s3.expect(url->bucket, region);
    store = std::make_unique<S3Store>(s3, location);
  } else {
    store = std::make_unique<DirectoryStore>(location);
  }
  return *store;
}

bool Cloud::writing() const {
  return std::ranges::any_of(stores_, [](const auto& store) { return store.second->flushing(); });
}

}  // namespace holdfast
