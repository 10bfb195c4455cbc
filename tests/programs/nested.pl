# Spends the seconds given in main > outer > middle > inner, as nested.py does.
use strict;
use warnings;

sub inner {
    my ($turns, $value) = (shift, 1);
    $value = ($value * 3 + $turns--) & 0xFFFF while $turns > 0;    # inner
    return $value;
}

sub middle {
    return inner(shift) + 1;    # middle
}

sub outer {
    return middle(shift) + 1;    # outer
}

sub main {
    syswrite STDOUT, "ready\n";
    my $stop = (times)[0] + shift;
    outer(10000) while (times)[0] < $stop;    # main
}

main($ARGV[0]);
