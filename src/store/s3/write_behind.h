#pragma once

#include <deque>
#include <map>
#include <set>

#include "aws/s3.h"
#include "ports/job_store.h"

namespace holdfast {

// Writes to S3 in the background, and keeps trying. Changes under one name are made in order.
class WriteBehind {
 public:
  struct Change {
    S3Url url;
    // Null to remove the object.
    aws::S3::Bytes bytes;
    // Whether an object that is there is sure to be the same.
    bool keep_existing = false;
    // Its place among the puts, which add() sets.
    std::uint64_t number = 0;
  };

  explicit WriteBehind(aws::S3& s3) : s3_(s3) {}

  void add(const std::string& name, Change change);

  [[nodiscard]] StoreProgress progress() const;
  // Why a removal was given up since the last call; empty if none was.
  std::string take_refusal() { return std::exchange(refusal_, ""); }

 private:
  void attempt(const std::string& name);
  void conclude(const std::string& name, const aws::Result<aws::Nothing>& result);

  aws::S3& s3_;
  // The first change in each line is under way.
  std::map<std::string, std::deque<Change>> lines_;
  std::uint64_t puts_ = 0;
  std::set<std::uint64_t> unstored_;
  std::size_t waiting_bytes_ = 0;
  // The last failure in each line whose first change is being tried again.
  std::map<std::string, std::string> troubles_;
  std::string refusal_;
};

}  // namespace holdfast
