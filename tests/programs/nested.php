<?php
// Spends the seconds given in main > outer > middle > inner, as nested.py does.

function inner($turns)
{
    for ($value = 1; $turns > 0; $turns--) { // inner
        $value = ($value * 3 + $turns) & 0xFFFF; // inner
    }
    return $value;
}

function middle($turns)
{
    return inner($turns) + 1; // middle
}

function outer($turns)
{
    return middle($turns) + 1; // outer
}

function now()
{
    return getrusage()['ru_utime.tv_sec'] + getrusage()['ru_utime.tv_usec'] / 1e6;
}

function main($seconds)
{
    echo "ready\n";
    for ($stop = now() + $seconds; now() < $stop;) {
        outer(100000); // main
    }
}

main((float) $argv[1]);
