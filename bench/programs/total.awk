# Sums field 2 by key. Appending "" makes keys compare as text, so that 1 and 1.0 differ.
BEGIN { FS = "\t"; key = "" }
$1 != key { if (NR > 1) printf "%s\t%d\n", key, total; key = $1 ""; total = 0 }
{ total += $2 }
END { if (NR) printf "%s\t%d\n", key, total }
