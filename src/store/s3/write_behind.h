#pragma once

#include <deque>
#include <map>

#include "aws/s3.h"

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
  };

  explicit WriteBehind(aws::S3& s3) : s3_(s3) {}

  void add(const std::string& name, Change change);

  [[nodiscard]] bool writing() const { return writes_ > 0; }
  [[nodiscard]] bool idle() const { return lines_.empty(); }
  // The last failure, until the change that had it has been made.
  [[nodiscard]] const std::optional<aws::Failure>& trouble() const { return trouble_; }

 private:
  void attempt(const std::string& name);
  void conclude(const std::string& name, const aws::Result<aws::Nothing>& result);

  aws::S3& s3_;
  // The first change in each line is under way.
  std::map<std::string, std::deque<Change>> lines_;
  std::size_t writes_ = 0;
  std::optional<aws::Failure> trouble_;
  std::string troubled_name_;
};

}  // namespace holdfast
