{
    for (i = 1; i <= NF; i++) print $i "\t1"
    print "reporter:counter:text,lines,1" > "/dev/stderr"
}
