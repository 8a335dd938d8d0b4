#include <fcntl.h>

#include "cli/output.h"
#include "cli/project.h"
#include "cli/verbs/verbs.h"
#include "report/json.h"

namespace holdfast::verbs {
namespace {

constexpr std::string_view kStarter =
    R"yaml(# Run this with `holdfast run`, or `holdfast run -p greeting=Bonjour`.
params:
  greeting: Hello                 # a default; with none, the parameter is required

actions:
  extract:
    description: Write the list of names
    run: printf '%s\n' ada grace linus > out/names.txt
    outputs: [out/names.txt]      # checked afterwards; parent directories are made first

  transform:
    description: Greet each name, side by side
    needs: [extract]
    for_each: {lines: out/names.txt}
    run: echo "$greeting, $item" > "out/greetings/$item.txt"
    outputs: ["out/greetings/${item}.txt"]
    retries: 2

  load:
    description: Gather the greetings; see them with `holdfast logs last load`
    needs: [transform]
    run: cat out/greetings/*.txt
    timeout: 10m

pipelines:
  nightly: [extract, transform, load]
)yaml";

}  // namespace

Exit init(Project& project) {
  const std::string& path = project.file_name();
  if (file_info(path)) throw usage_error("{} exists already, and is left as it is", path);
  make_directories(parent_of(path));
  write_all(open_file(path, O_WRONLY | O_CREAT | O_EXCL, 0666).get(), path, kStarter);
  print_line(project.json()
                 ? dump({{"file", path}})
                 : fmt::format("wrote {}; run it with: {}", path, project.command("run")));
  return Exit::ok;
}

}  // namespace holdfast::verbs
