<?php
// php_work.php WORK SECONDS does one kind of work whose profile is known; see tests/interpreters.py.

function now()
{
    $usage = getrusage();
    return $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']
        + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e6;
}

function repeat($seconds, $work)
{
    for ($stop = now() + $seconds; now() < $stop;) {
        $work();
    }
}

function major($count = 300000)
{
    while ($count > 0) {
        $count--;
    }
}

function minor($count = 100000)
{
    while ($count > 0) {
        $count--;
    }
}

// Neither of the two lines calls anything, so only the interpreter's register tells them apart.
function split($seconds)
{
    repeat(0.2, 'now'); // while the recorder finds the runtime
    for ($stop = now() + $seconds; now() < $stop;) {
        $times = [now()];
        major(15000000);
        $times[] = now();
        minor(5000000);
        $times[] = now();
        for ($i = 0; $i < 15000000; $i++); // long line
        $times[] = now();
        for ($i = 0; $i < 5000000; $i++); // short line
        $times[] = now();
        echo implode(' ', array_map(fn($i) => $times[$i + 1] - $times[$i], range(0, 3))), "\n";
    }
}

function leaf($number)
{
    return $number + 1;
}

function compare($a, $b)
{
    return leaf($a) <=> $b;
}

function descend($depth)
{
    $list = [3, 1, 2];
    return $depth == 0 ? usort($list, 'compare') : descend($depth - 1);
}

function thrower()
{
    leaf(1);
    throw new RuntimeException('on purpose');
}

function catcher()
{
    try {
        thrower();
    } catch (RuntimeException) {
        leaf(2);
    }
}

function numbers()
{
    for ($i = 0; $i < 5; $i++) {
        yield leaf($i);
    }
}

function relay()
{
    yield from numbers();
}

function outer_relay()
{
    yield from relay();
}

class Größe
{
    public function __construct(private $size)
    {
        leaf($size);
    }

    public function __call($name, $arguments)
    {
        return leaf($this->size);
    }

    public function __destruct()
    {
        leaf(0);
    }
}

function producer()
{
    while (true) {
        Fiber::suspend(leaf(3));
    }
}

function mixture($fiber)
{
    descend(5);
    catcher();
    foreach (outer_relay() as $_);
    (new Größe(1))->absent();
    $fiber->isStarted() ? $fiber->resume() : $fiber->start();
}

function calls($seconds)
{
    $fiber = new Fiber('producer');
    echo "ready\n";
    repeat($seconds, function () use ($fiber) {
        for ($i = 0; $i < 100; $i++) {
            mixture($fiber);
        }
    });
}

// A backtrace has each call's line with the function that it calls. This prints it with its caller.
function describe($trace)
{
    foreach ($trace as $i => $call) {
        $caller = $trace[$i + 1] ?? ['function' => 'eval'];
        $name = isset($caller['class']) ? "$caller[class]::$caller[function]" : $caller['function'];
        echo $call['file'] ?? '[php]', "\t", $call['line'] ?? 0, "\t", $name == 'eval' ? '{main}' : $name, "\n";
    }
    echo "\nready\n";
}

function trace()
{
    return debug_backtrace();
}

function park()
{
    yield describe(trace()) ?? fgets(STDIN);
}

class Parking
{
    public static function throughDelegation()
    {
        yield from park();
    }

    public function throughClosure()
    {
        array_map(function () {
            eval("\n\nforeach (Parking::throughDelegation() as \$_);");
        }, [1]);
    }
}

function parked()
{
    (new Fiber(fn () => (new Parking())->throughClosure()))->start();
}

function family($seconds)
{
    if (pcntl_fork() == 0) {
        repeat($seconds, 'major');
        exit;
    }
    pcntl_wait($status);
    pcntl_exec(PHP_BINARY, ['-n', __FILE__, 'after_exec', $seconds]);
}

function after_exec($seconds)
{
    repeat($seconds, 'minor');
}

function recurse($depth, $seconds)
{
    $depth == 0 ? repeat($seconds, 'major') : recurse($depth - 1, $seconds);
}

function deep($seconds)
{
    recurse(999, $seconds);
}

function marker_0()
{
    minor(10000);
}

function marker_1()
{
    minor(10000);
}

function generated($seconds)
{
    for ($stop = now() + $seconds, $number = 0; now() < $stop; $number++) {
        $path = sprintf('part_%06d.php', $number);
        file_put_contents($path, sprintf('<?php return fn () => marker_%d();', $number % 2));
        (include $path)();
        unlink($path);
    }
}

$argv[1]((float) $argv[2]);
