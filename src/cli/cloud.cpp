#include "cli/cloud.h"

#include <algorithm>

#include "store/s3/s3_store.h"
#include "store/shared_directory.h"

namespace holdfast {

aws::Emr& Cloud::emr(const std::string& region) {
  return emr_.try_emplace(region, network, region).first->second;
}

JobStore& Cloud::local_store(const std::string& path) {
  return local_stores_.try_emplace(path, path).first->second;
}

JobStore& Cloud::remote_store(const std::string& location, const std::string& region) {
  std::unique_ptr<JobStore>& store = stores_[location];
  if (store) return *store;
  if (const auto url = S3Url::parse(location)) {
    s3.expect(url->bucket, region);
    store = std::make_unique<S3Store>(s3, location);
  } else {
    store = std::make_unique<SharedDirectory>(location);
  }
  return *store;
}

bool Cloud::writing() const {
  return std::ranges::any_of(stores_,
                             [](const auto& store) { return store.second->progress().flushing; });
}

}  // namespace holdfast
