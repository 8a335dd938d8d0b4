#pragma once

#include <map>
#include <memory>

#include "aws/emr.h"
#include "aws/network.h"
#include "store/directory_store.h"
#include "store/s3/outputs.h"

namespace holdfast {

// One process's job stores and ways to AWS. It touches nothing until it is used.
class Cloud {
 public:
  aws::Network network;
  aws::S3 s3{network};
  S3Outputs outputs{s3};

  // All executors in a region share its rate limits.
  aws::Emr& emr(const std::string& region);
  // The store of local jobs.
  JobStore& local_store(const std::string& path);
  // One for remote jobs: a directory, or a prefix in S3 that is likely to be in `region`.
  JobStore& remote_store(const std::string& location, const std::string& region = "");
  // Whether any store has yet to finish what was put or removed.
  [[nodiscard]] bool writing() const;

 private:
  std::map<std::string, aws::Emr> emr_;
  std::map<std::string, DirectoryStore> local_stores_;
  std::map<std::string, std::unique_ptr<JobStore>> stores_;
};

}  // namespace holdfast
