#include "ports/exchange.h"

#include "base/fields.h"

namespace holdfast {
namespace {

std::optional<int> small_number(const Fields& fields, std::string_view name) {
  const auto number = fields.number(name);
  if (!number || !std::in_range<int>(*number)) return std::nullopt;
  return static_cast<int>(*number);
}

std::optional<OutputState> decode_output(std::string_view text) {
  const auto kind = from_name<OutputState::Kind>(take_until(text, ' '));
  const auto size = parse_integer(take_until(text, ' '));
  const std::string stamp{take_until(text, ' ')};
  if (!kind || !size) return std::nullopt;
  return OutputState{std::string{text}, *kind, *size, stamp};
}

}  // namespace

std::string run_prefix(std::string_view ledger, RunId run) {
  return fmt::format("{}-{}", ledger, run);
}

std::string run_file_name(std::string_view ledger, RunId run, const Origin& origin) {
  return run_prefix(ledger, run) + (origin.home == 0 ? "" : fmt::format("-{:x}", origin.home));
}

Token make_token(std::string_view ledger, RunId run, std::uint64_t random) {
  return fmt::format("{}-{:016x}", run_prefix(ledger, run), random);
}

std::optional<RunId> run_of(std::string_view name) {
  take_until(name, '-');
  return parse_integer(take_until(name, '-'));
}

std::string Body::encode() const {
  FieldWriter out;
  out.add("version", version).add("directory", directory).add("params", params);
  out.add_each("word", command).add_each("variable", variables).add_each("output", outputs);
  if (timeout) out.add("timeout_us", timeout->count());
  if (!message.empty()) out.add("message", message);
  if (says) out.add("says", *says);
  if (summary) out.add("summary", *summary);
  if (job != 0) out.add("job", job);
  for (const Shipment& file : files) {
    out.add("file", fmt::format("{} {} {}", file.name, file.executable ? 755 : 644, file.path));
  }
  return out.finish();
}

std::optional<Body> Body::decode(std::string_view bytes) {
  const auto fields = Fields::parse(bytes);
  if (!fields) return std::nullopt;
  Body body{.version = small_number(*fields, "version").value_or(0),
            .directory = fields->text("directory"),
            .command = fields->each("word"),
            .variables = fields->each("variable"),
            .params = fields->text("params"),
            .message = fields->text("message"),
            .outputs = fields->each("output")};
  if (const auto timeout = fields->number("timeout_us")) body.timeout = Duration{*timeout};
  for (auto& says : fields->each("says")) body.says = std::move(says);
  for (auto& summary : fields->each("summary")) body.summary = std::move(summary);
  if (body.command.empty()) return std::nullopt;
  return body;
}

std::string Receipt::encode() const {
  FieldWriter out;
  out.add("token", token).add("version", version).add("owner", owner).add("stop", name_of(stop));
  if (exit_code) out.add("exit_code", *exit_code);
  if (signal) out.add("signal", *signal);
  out.add("started_us", started.time_since_epoch().count());
  out.add("ended_us", ended.time_since_epoch().count());
  out.add("peak_memory_kib", peak_memory_kib).add_each("warning", warnings);
  if (!values.empty()) out.add("values", values);
  for (const OutputState& output : outputs) {
    out.add("output", fmt::format("{} {} {} {}", name_of(output.kind), output.size, output.stamp,
                                  output.path));
  }
  return out.finish();
}

std::optional<Receipt> Receipt::decode(std::string_view bytes) {
  const auto fields = Fields::parse(bytes);
  if (!fields) return std::nullopt;
  const auto stop = from_name<Stop>(fields->text("stop"));
  const auto started = fields->number("started_us");
  const auto ended = fields->number("ended_us");
  if (!stop || !started || !ended) return std::nullopt;
  Receipt receipt{.token = fields->text("token"),
                  .version = small_number(*fields, "version").value_or(0),
                  .owner = fields->text("owner"),
                  .exit_code = small_number(*fields, "exit_code"),
                  .signal = small_number(*fields, "signal"),
                  .stop = *stop,
                  .started = Time{Duration{*started}},
                  .ended = Time{Duration{*ended}},
                  .peak_memory_kib = fields->number("peak_memory_kib").value_or(0),
                  .values = fields->text("values"),
                  .warnings = fields->each("warning")};
  if (receipt.exit_code.has_value() == receipt.signal.has_value()) return std::nullopt;
  for (const auto& text : fields->each("output")) {
    const auto output = decode_output(text);
    if (!output) return std::nullopt;
    receipt.outputs.push_back(*output);
  }
  return receipt;
}

}  // namespace holdfast
