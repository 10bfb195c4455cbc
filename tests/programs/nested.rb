# frozen_string_literal: true

# Spends the seconds given in main > outer > middle > inner, as nested.py does.

def inner(turns)
  value = 1
  value = (value * 3 + (turns -= 1)) & 0xFFFF while turns > 0 # inner
  value
end

def middle(turns)
  inner(turns) + 1 # middle
end

def outer(turns)
  middle(turns) + 1 # outer
end

def main(seconds)
  $stdout.syswrite("ready\n")
  stop = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) + seconds
  outer(100_000) while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < stop # main
end

main(Float(ARGV[0]))
