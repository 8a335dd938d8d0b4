# Turns package records into rows: name, section, KiB, and one dependency (or none).
BEGIN { RS = ""; FS = "\n"; OFS = "\t" }

{
  split("", field)
  for (i = 1; i <= NF; i++) {
    colon = index($i, ": ")
    if ($i !~ /^ / && colon) field[substr($i, 1, colon - 1)] = substr($i, colon + 2)
  }
  row = field["Package"] OFS field["Section"] OFS (field["Installed-Size"] + 0)
  print row, ""
  count = split(field["Pre-Depends"] ", " field["Depends"], needs, /[,|] */)
  for (i = 1; i <= count; i++) {
    sub(/[ :].*/, "", needs[i])
    if (needs[i] != "") print row, needs[i]
  }
}
