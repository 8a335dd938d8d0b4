#pragma once

#include "aws/s3.h"
#include "ports/exchange.h"
#include "store/s3/recent_answers.h"

namespace holdfast {

// Jobs' outputs in S3. A URL names an object or, failing that, a prefix with anything under it.
class S3Outputs {
 public:
  explicit S3Outputs(aws::S3& s3) : s3_(s3), answers_(s3.gateway(), "its outputs in S3") {}

  Answer<OutputState> look_at(const std::string& url, Instant since);

 private:
  void find(const S3Url& url, aws::Done<OutputState> done);

  aws::S3& s3_;
  RecentAnswers<OutputState> answers_;
};

}  // namespace holdfast
