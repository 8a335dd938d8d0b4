#pragma once

#include <set>

#include "aws/s3.h"
#include "ports/job_store.h"
#include "store/s3/recent_answers.h"
#include "store/s3/write_behind.h"

namespace holdfast {

// A job store under a prefix in S3:
//
//   format                  the version of this layout
//   <part>/<name>           each part in a folder of its own, so that one listing finds all
//   receipts claim/<token>.<nonce>   a bid
//
// A claim is made by a conditional write. A node whose AWS CLI has none writes a bid, and lists: if
// its bid is alone there, it writes the claim, over any that has come since, and then removes the
// bid. So whoever makes a conditional write reads the claim only once no bid stands.
class S3Store final : public JobStore {
 public:
  // Touches nothing. `s3` must outlive this, and this must outlive the gateway's last wait.
  S3Store(aws::S3& s3, std::string location);

  void prepare() override { prepared_ = true; }
  void put(Part part, const std::string& name, std::string_view bytes) override;
  [[nodiscard]] StoreProgress progress() const override { return writer_.progress(); }
  Answer<std::optional<std::string>> get(Part part, const std::string& name,
                                         Instant since) override;
  Answer<std::string> claim(const Token& token, std::string_view owner, Instant since) override;
  bool remove(Part part, const std::string& name) override;

  Strings list(Part part) override;
  std::string read_log(const Token& token, std::optional<std::int64_t> offset,
                       std::size_t most) override;
  void flush() override;
  [[nodiscard]] const std::string& location() const override { return location_; }

 private:
  using Bytes = std::optional<std::string>;
  using Names = std::shared_ptr<const std::set<std::string>>;

  [[nodiscard]] S3Url url_of(Part part, const std::string& name) const;
  Answer<Bytes> read(const S3Url& url, Instant since);
  Answer<aws::Nothing> check_format(Instant since);
  // The names in a part's folder that start with `start`.
  void list_names(Part part, const std::string& start, aws::Done<Names> done);
  void await_bids(const Token& token, Instant give_up, const aws::Done<std::string>& done);

  aws::S3& s3_;
  std::string location_;
  // Empty, or ends with '/'.
  S3Url root_;
  bool prepared_ = false;
  bool format_known_ = false;
  Instant last_activity_;
  WriteBehind writer_;
  RecentAnswers<Bytes> objects_;
  RecentAnswers<Names> listings_;
  RecentAnswers<std::string> claims_;
};

}  // namespace holdfast
