#include "aws/sqs.h"

#include "aws/json_call.h"

namespace holdfast::aws {
namespace {

std::string region_in(std::string_view url) {
  url.remove_prefix(url.find("//") + 2);
  if (take_until(url, '.') != "sqs") return "";
  return std::string{take_until(url, '.')};
}

}  // namespace

Queue::Queue(Gateway& gateway, std::string url, std::string region)
    : gateway_(gateway),
      url_(std::move(url)),
      region_(region.empty() ? region_in(url_) : std::move(region)) {}

Result<std::vector<Message>> Queue::receive(int most, std::chrono::seconds patience) {
  const json input{
      {"QueueUrl", url_}, {"MaxNumberOfMessages", most}, {"WaitTimeSeconds", patience.count()}};
  return await<std::vector<Message>>(gateway_, [&](Done<std::vector<Message>> done) {
    gateway_.send(json_request(Service::sqs, region_, "ReceiveMessage", input.dump()),
                  reading(std::move(done), [](const json& output, const Response&) {
                    std::vector<Message> messages;
                    for (const json& message : output.value("Messages", json::array())) {
                      messages.push_back({message.at("MessageId"), message.at("Body"),
                                          message.at("ReceiptHandle")});
                    }
                    return messages;
                  }));
  });
}

Result<Strings> Queue::remove(const Strings& handles) {
  json input{{"QueueUrl", url_}};
  for (std::size_t i = 0; i < handles.size(); ++i) {
    input["Entries"].push_back({{"Id", std::to_string(i)}, {"ReceiptHandle", handles[i]}});
  }
  return await<Strings>(gateway_, [&](Done<Strings> done) {
    gateway_.send(json_request(Service::sqs, region_, "DeleteMessageBatch", input.dump()),
                  reading(std::move(done), [&](const json& output, const Response&) {
                    Strings left;
                    for (const json& entry : output.value("Failed", json::array())) {
                      const auto index = static_cast<std::size_t>(
                          parse_integer(entry.at("Id").get<std::string>()).value_or(0));
                      if (!entry.value("SenderFault", false) && index < handles.size())
                        left.push_back(handles[index]);
                    }
                    return left;
                  }));
  });
}

}  // namespace holdfast::aws
