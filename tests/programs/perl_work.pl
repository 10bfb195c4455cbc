# perl_work.pl WORK SECONDS does one kind of work whose profile is known; see tests/interpreters.py.
use strict;
use warnings;
use utf8;
no warnings 'recursion';

use List::Util qw(first);
use Time::HiRes qw(clock_gettime CLOCK_THREAD_CPUTIME_ID);

$| = 1;

sub now { clock_gettime(CLOCK_THREAD_CPUTIME_ID) }

sub repeat {
    my ($seconds, $work) = @_;
    my $stop = now() + $seconds;
    $work->() while now() < $stop;
}

sub major {
    my $count = shift // 30_000;
    $count-- while $count > 0;
}

sub minor {
    my $count = shift // 10_000;
    $count-- while $count > 0;
}

# The statements of the two lines are never run, since their blocks need no scope.
sub split {
    repeat(0.2, \&now);    # while the recorder finds the runtime
    my $stop = now() + shift;
    while (now() < $stop) {
        my ($long, $short, @times) = (1_500_000, 500_000, now());
        major(1_500_000);
        push @times, now();
        minor(500_000);
        push @times, now();
        for my $is_long (1, 0) {
            if ($is_long) {
                $long-- while $long > 0;    # long line
            } else {
                $short-- while $short > 0;    # short line
            }
            push @times, now();
        }
        my @spent = map { $times[$_ + 1] - $times[$_] } 0 .. 3;
        print "@spent\n";
    }
}

sub is_wanted { minor(2000) || $_[0] }

# Nearly all the time goes in the conditions, each of which is run after the body's last statement.
sub conditions {
    my ($turns, $text) = (shift() * 2000, 'a' x 100_000);
    for my $round (1, 2) {
        my $left = $turns;
        while (($text =~ tr/b//) < $left) {    # own condition
            my $step = 1;
            $left -= $step;
        }
        $left = $turns;
        while (is_wanted($left)) {    # calling condition
            my $step = 1;
            $left -= $step;
        }
    }
}

sub leaf    { $_[0] + 1 }
sub compare { leaf($a) <=> $b }

sub descend {
    my $depth = shift;
    return descend($depth - 1) if $depth > 0;
    my @by_sub   = sort compare 3, 1, 2;
    my @by_block = sort { leaf($a) <=> $b } @by_sub;
    return first { leaf($_) > 3 } @by_block;
}

sub thrower {
    leaf(1);
    die "on purpose\n";
}

sub catcher {
    eval { thrower() } or leaf(2);
}

sub matcher { $_[0] =~ /b(?{ leaf(4) })c/ }

package Größe {
    use overload '+' => \&add;
    sub new     { bless [main::leaf(1)], shift }
    sub add     { main::catcher() }
    sub DESTROY { main::leaf(0) }
}

sub mixture {
    my $number = shift;
    descend(5);
    catcher();
    matcher('abc');
    my $sum = Größe->new + 1;
    sub { leaf($number) }->();
}

sub calls {
    print "ready\n";
    repeat(shift, sub { mixture($_) for 1 .. 100 });
}

# caller() has each call's line with the sub that it calls. This prints it with its caller. An eval
# of a block is a part of the frame that it is in.
sub describe {
    my @calls;
    for (my $depth = 0; my @call = caller $depth; $depth++) {
        push @calls, \@call if $call[3] ne '(eval)' || defined $call[6];
    }
    my $text = '';
    for my $i (0 .. $#calls) {
        my $name = $i < $#calls ? $calls[$i + 1][3] : '(main)';
        utf8::encode($name);
        $text .= "$calls[$i][1]\t$calls[$i][2]\t$name\n";
    }
    print "$text\nready\n";
}

sub park { describe() && <STDIN> }

package Parking::Größe {
    sub TIESCALAR { bless [] }

    sub FETCH {
        my sub lexical {
            eval "\n\nmain::park()";
        }
        eval { lexical() };
    }
}

sub through_closure {
    my $is_wanted = shift;
    return sub {
        tie my $tied, 'Parking::Größe';
        if ($is_wanted) {
            scalar "$tied";
        }
    };
}

sub parked {
    my @sorted = sort { through_closure(1)->() } 1, 2;
}

sub threads {
    my $seconds = shift;
    require threads;
    my @threads = map { threads->create(\&repeat, $seconds, $_) } \&major, \&minor;
    $_->join for @threads;
}

sub family {
    my $seconds = shift;
    if (fork == 0) {
        repeat($seconds, \&major);
        exit;
    }
    wait;
    exec $^X, (map {"-I$_"} @INC), $0, 'after_exec', $seconds;
}

sub after_exec { repeat(shift, \&minor) }

sub recurse {
    my ($depth, $seconds) = @_;
    $depth == 0 ? repeat($seconds, \&major) : recurse($depth - 1, $seconds);
}

sub deep { recurse(999, shift) }

sub marker_0 { minor(1000) }
sub marker_1 { minor(1000) }

sub generated {
    my $stop = now() + shift;
    for (my $number = 0; now() < $stop; $number++) {
        my $source = qq{#line 1 "part_%06d.pl"\nsub { \$number && marker_%d() }->()};
        eval sprintf $source, $number, $number % 2;
    }
}

main->can($ARGV[0])->($ARGV[1]);
