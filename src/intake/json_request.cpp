#include "intake/json_request.h"

#include <nlohmann/json.hpp>
#include <set>

namespace holdfast {
namespace {

using nlohmann::json;

constexpr std::size_t kDeepestNesting = 64;

// Reads one line from the parser's events. A tree would not do: it rounds numbers, reorders keys
// and keeps the last of two equal ones.
class LineReader final : public json::json_sax_t {
 public:
  // A message is read as if it were a line's "params".
  LineReader(Run& request, bool message)
      : request_(request),
        message_(message),
        depth_(message ? 1 : 0),
        field_(message ? "params" : "") {}

  bool null() override { return scalar("null", Kind::null); }
  bool boolean(bool value) override { return scalar(value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override { return scalar(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return scalar(std::to_string(value)); }
  bool number_float(number_float_t /*value*/, const string_t& typed) override {
    return scalar(typed);
  }
  bool string(string_t& value) override { return scalar(value, Kind::string); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open('{'); }
  bool end_object() override { return close('}'); }
  bool start_array(std::size_t /*size*/) override { return open('['); }
  bool end_array() override { return close(']'); }

  bool key(string_t& name) override {
    if (nested()) {
      append(json(name).dump() + ":");
      return true;
    }
    if (!seen_.emplace(depth_, name).second)
      throw usage_error("repeated field {}", json(name).dump());
    if (depth_ == 1 && name != "key" && name != "params" && name != "priority") {
      throw usage_error("unknown field '{}'; a line may have key, params and priority",
                        printable(name));
    }
    (depth_ == 1 ? field_ : parameter_) = std::move(name);
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const json::exception& error) override {
    std::string_view cause = error.what();
    if (const std::size_t dash = cause.find(" - "); dash != std::string_view::npos) {
      cause.remove_prefix(dash + 3);
    }
    throw usage_error("not one JSON object{}: {}", message_ ? "" : " on a line of its own",
                      printable(shorten(cause, 200)));
  }

 private:
  enum class Kind : std::uint8_t { literal, null, string };

  // Within a list or object that is a parameter's value.
  [[nodiscard]] bool nested() const { return depth_ > 2; }

  [[nodiscard]] Error misplaced() const {
    if (message_) return usage_error("not a JSON object");
    if (depth_ == 0) return usage_error(R"(expected {{"key": ..., "params": {{...}}}})");
    if (field_ == "params") return usage_error("params must be an object");
    return usage_error("{} must be {}", field_, field_ == "key" ? "text" : "a whole number");
  }

  void append(const std::string& text) {
    const bool first =
        text_.empty() || text_.ends_with('[') || text_.ends_with('{') || text_.ends_with(':');
    text_.append(first ? "" : ",").append(text);
  }

  bool scalar(const std::string& text, Kind kind = Kind::literal) {
    if (depth_ == (message_ ? 1 : 0)) throw misplaced();
    if (nested()) {
      append(kind == Kind::string ? json(text).dump() : text);
    } else if (kind == Kind::null) {
      return true;
    } else if (depth_ == 2) {
      request_.params[parameter_] = text;
    } else if (field_ == "key") {
      request_.key = text;
    } else if (const auto number = parse_integer(text);
               field_ == "priority" && number && std::in_range<int>(*number)) {
      request_.priority = static_cast<int>(*number);
    } else {
      throw misplaced();
    }
    return true;
  }

  bool open(char bracket) {
    if (depth_ < 2 && (bracket != '{' || (depth_ == 1 && field_ != "params"))) throw misplaced();
    if (++depth_ > kDeepestNesting)
      throw usage_error("nested past the limit of {}", kDeepestNesting);
    if (nested()) append({bracket});
    return true;
  }

  bool close(char bracket) {
    if (nested()) text_ += bracket;
    if (--depth_ == 2) request_.params[parameter_] = std::exchange(text_, "");
    return true;
  }

  Run& request_;
  bool message_;
  std::size_t depth_;
  std::string field_;
  std::string parameter_;
  // The JSON text of a nested value, so far.
  std::string text_;
  std::set<std::pair<std::size_t, std::string>> seen_;
};

}  // namespace

Run read_batch_line(std::string_view line, Run request) {
  LineReader reader{request, false};
  json::sax_parse(line, &reader);
  return request;
}

Params read_message_fields(std::string_view message) {
  Run request;
  LineReader reader{request, true};
  json::sax_parse(message, &reader);
  return std::move(request.params);
}

}  // namespace holdfast
