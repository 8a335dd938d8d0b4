#pragma once

#include <string>
#include <vector>

#include "aws/gateway.h"

namespace holdfast::aws {

struct Message {
  std::string id;
  std::string body;
  // What deletes it.
  std::string handle;
};

// One SQS queue. Its calls wait, and none is repeated.
class Queue {
 public:
  static constexpr int kMostAtOnce = 10;

  // An empty `region` stands for the one in the URL, else the default.
  Queue(Gateway& gateway, std::string url, std::string region);

  // Each message that this gives has had one more receive counted against it.
  Result<std::vector<Message>> receive(int most, std::chrono::seconds patience);
  // Gives the handles that are worth another try.
  Result<Strings> remove(const Strings& handles);

 private:
  Gateway& gateway_;
  std::string url_;
  std::string region_;
};

}  // namespace holdfast::aws
