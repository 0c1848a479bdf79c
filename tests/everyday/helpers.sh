# Loaded before every script of a case. $OUTSIDE is a folder above the one that the case runs in.

# A mapper calls this, so that a case can count how many were started.
started() { echo >> "$OUTSIDE/starts"; }
export -f started

# lines N 'AWK STATEMENTS' runs the statements for i = 0 to N-1. `pad` is 200 letters, since a few
# long lines fill a split far sooner than many short ones.
lines() {
    awk "BEGIN { while (length(pad) < 200) pad = pad \"lorem\"; for (i = 0; i < $1; i++) { $2 } }"
}

# large FILE... fails unless each could fill three splits of the default size.
large() { for file; do (( $(wc -c < "$file") > 8 << 20 )) || return; done; }

# 3,000 rows with three keys.
rows() { lines 3000 'printf "k%d\t%d\n", i % 3, (i * 7919) % 100003'; }

# 40,000 rows under a header. The argument is the separator.
orders() {
    printf 'order%sshop%samount%snote\n' "$1" "$1" "$1"
    lines 40000 'printf "%d|shop%d|%d.50|%s\n", i, i % 7, (i * 7919) % 1009, pad' | tr '|' "$1"
}

# Four-line reads, whose quality lines often start with @ or +. They do not compress well.
reads() {
    perl -e 'srand 1;
        $bases .= (qw(A C G T))[rand 4], $marks .= (qw(@ + F G))[rand 4] for 1 .. 100_000;
        printf "\@r%d\n%s\n+\n%s\n", $_, map { substr $_, rand 99_000, 150 } $bases, $marks
            for 1 .. 28_001'
}

variant_calls() {
    printf '##fileformat=VCFv4.2\n##source=z\n##contig=a\n#CHROM\tPOS\tREF\tALT\tS1\tS2\n'
    lines 40000 'printf "chr%d\t%d\t%s\tG\t0/1\t%s\n", 1 + i % 12, i, pad, i % 2 ? "0/0" : "0/1"'
}

# script NAME 'LINE'... writes a shell script, whose insides aiomr cannot see from the command.
script() {
    local name=$1
    shift
    printf '%s\n' '#!/bin/bash' started "$@" > "$name"
    chmod +x "$name"
}
