#include "store/s3/outputs.h"

namespace holdfast {

Answer<OutputState> S3Outputs::look_at(const std::string& url, Instant since) {
  return answers_.ask(url, since, [this, url](aws::Done<OutputState> done) {
    find(S3Url::parse(url).value(), std::move(done));
  });
}

// By listing, since HEAD cannot tell a missing object from a missing right.
void S3Outputs::find(const S3Url& url, aws::Done<OutputState> done) {
  s3_.list(url, true,
           [this, url, done = std::move(done)](aws::Result<std::vector<aws::Object>> result) {
             const auto* first = std::get_if<std::vector<aws::Object>>(&result);
             if (first == nullptr && std::get<aws::Failure>(result).code != "NoSuchBucket") {
               done(std::get<aws::Failure>(result));
             } else if (first == nullptr || first->empty()) {
               done(OutputState{});
             } else if (url.key.ends_with('/')) {
               done(OutputState{.kind = OutputState::Kind::directory});
             } else if (const aws::Object& object = first->front(); object.key == url.key) {
               done(OutputState{
                   .kind = OutputState::Kind::file, .size = object.size, .stamp = object.etag});
             } else {
               find({url.bucket, url.key + "/"}, done);
             }
           });
}

}  // namespace holdfast
