# For each key: its records, its first field 2 (which depends on their order), and field 3's sum.
function emit() { printf "%s\t%d\t%s\t%.0f\n", key, count, first, total }
BEGIN { FS = "\t"; key = "" }
$1 != key { if (NR > 1) emit(); key = $1 ""; first = $2; count = total = 0 }
{ count++; total += $3 }
END { if (NR) emit() }
