# For each line of input, turns a sub back into text for that many seconds and at least once, and
# prints the time of the last call, as unparse.py does.
use strict;
use warnings;

use B::Deparse;
use Time::HiRes qw(time);

$| = 1;
my $deparser = B::Deparse->new;
while (my $line = <STDIN>) {
    my ($stop, $start) = (time + $line);
    do {
        $start = time;
        $deparser->coderef2text(\&B::Deparse::loop_common);
    } until time > $stop;
    print time - $start, "\n";
}
