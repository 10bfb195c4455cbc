# frozen_string_literal: true

# ruby_work.rb WORK SECONDS does one kind of work whose profile is known; see tests/interpreters.py.
$stdout.sync = true

def now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def repeat(seconds)
  stop = now + seconds
  yield while now < stop
end

def major(count = 30_000)
  count -= 1 while count > 0
end

def minor(count = 10_000)
  count -= 1 while count > 0
end

def split(seconds)
  repeat(0.2) { now } # while the recorder finds the runtime
  repeat(seconds) do
    long = 1_500_000
    short = 500_000
    times = [now]
    major(3_000_000)
    times << now
    minor(1_000_000)
    times << now
    long = long.pred while long > 0 # long line
    times << now
    short = short.pred while short > 0 # short line
    times << now
    puts times.each_cons(2).map { |start, stop| stop - start }.join(" ")
  end
end

def leaf(number) = number + 1
def key(number) = leaf(-number)

def descend(depth)
  return [3, 1, 2].sort_by { |number| key(number) } if depth.zero?

  descend(depth - 1)
end

def thrower
  leaf(1)
  raise ArgumentError, "on purpose"
end

def catcher
  thrower
rescue ArgumentError
  leaf(2)
end

def matcher(text)
  text =~ /(b+)/ && leaf(Regexp.last_match(1).size)
end

class Größe
  def initialize(size) = @size = leaf(size)
  def self.make(size) = new(size)
  def method_missing(_name, *) = leaf(@size)
  define_method(:defined) { leaf(@size) }
end

def producer
  loop { Fiber.yield leaf(3) }
end

def mixture(fiber)
  descend(5)
  catcher
  matcher("abbc")
  Größe.make(1).absent
  Größe.make(2).defined
  fiber.resume
end

def calls(seconds)
  fiber = Fiber.new { producer }
  puts "ready"
  repeat(seconds) { 100.times { mixture(fiber) } }
end

# Each thread waits in park, once it has said where it is.
def park(queue)
  (queue << caller_locations(0)) && sleep
end

def through_blocks(queue)
  [1].each do
    [2].each_with_index.map do
      park(queue)
    end
  end
end

def through_eval(queue)
  eval("\n\n[1].each { park(queue) }", binding, "template.erb", 10)
end

def through_fiber(queue)
  Fiber.new { park(queue) }.resume
end

module Parking
  def self.through_match(queue)
    "abc".sub(/b/) { park(queue) if Regexp.last_match }
  end
end

# Its bytecode is longer than one block of the index of its lines.
eval("def through_long(queue)\n#{"queue.size\n" * 300}park(queue)\nend", binding, "long.rb")

def parked(_seconds)
  queue = Queue.new
  ways = %i[through_blocks through_eval through_fiber through_long].map { |name| method(name) }
  ways << Parking.method(:through_match)
  threads = ways.map { |way| Thread.new { way.call(queue) } }
  threads.each do
    queue.pop.each { |frame| puts [frame.path, frame.lineno, frame.label].join("\t") }
    puts
  end
  Thread.pass until threads.all?(&:stop?)
  puts "ready"
  $stdin.read
end

def threads(seconds)
  [Thread.new { repeat(seconds) { major } }, Thread.new { repeat(seconds) { minor } }].each(&:join)
end

def family(seconds)
  Process.wait(fork { repeat(seconds) { major } })
  exec(File.readlink("/proc/self/exe"), "--disable-gems", __FILE__, "after_exec", seconds.to_s)
end

def after_exec(seconds)
  repeat(seconds) { minor }
end

def recurse(depth, seconds)
  depth.zero? ? repeat(seconds) { major } : recurse(depth - 1, seconds)
end

def deep(seconds) = recurse(999, seconds)

def marker_0 = minor(1000)
def marker_1 = minor(1000)

def generated(seconds)
  number = 0
  repeat(seconds) do
    number += 1
    name = format("part_%06d", number)
    source = "def #{name} = marker_#{number % 2}"
    Class.new.tap { |owner| owner.class_eval(source, "#{name}.rb") }.new.send(name)
    GC.start if (number % 200).zero?
  end
end

def compacting(seconds)
  fiber = Fiber.new { producer }
  puts "ready"
  repeat(seconds) do
    2000.times { mixture(fiber) }
    GC.compact
  end
end

send(ARGV[0], Float(ARGV[1]))
