# Writes each installed package's record to out/raw/<section>, and prints the sections.
BEGIN { RS = ""; ORS = "\n\n" }

/(^|\n)Status: [a-z]+ ok installed/ {
  section = "unknown"
  if (match($0, /\nSection: [^\n]+/)) section = substr($0, RSTART + 10, RLENGTH - 10)
  gsub(/[^A-Za-z0-9-]/, "_", section)
  if (!seen[section]++) printf "%s\n", section
  print > ("out/raw/" section)
}
