<?php
// For each line of input, turns a tree of expressions into text for that many seconds and at least
// once, and prints the time of the last call, as unparse.py does. PHP has no library that is written
// in PHP, so the tree is made up.

class Number
{
    public function __construct(private int $value)
    {
    }

    public function accept(Printer $printer): string
    {
        return $printer->number($this->value);
    }
}

class Call
{
    public function __construct(private string $name, private array $arguments)
    {
    }

    public function accept(Printer $printer): string
    {
        return $printer->call($this->name, $this->arguments);
    }
}

class Printer
{
    public function number(int $value): string
    {
        return sprintf('%d', $value);
    }

    public function call(string $name, array $arguments): string
    {
        $texts = [];
        foreach ($arguments as $argument) {
            $texts[] = $argument->accept($this);
        }
        return "$name(" . implode(', ', $texts) . ')';
    }
}

function grow(int $depth): Number|Call
{
    return $depth == 0 ? new Number(7) : new Call("f$depth", [grow($depth - 1), grow($depth - 1)]);
}

$tree = grow(13);
while (($line = fgets(STDIN)) !== false) {
    $stop = microtime(true) + (float) $line;
    do {
        $start = microtime(true);
        $tree->accept(new Printer());
    } while (microtime(true) <= $stop);
    echo microtime(true) - $start, "\n";
}
