# frozen_string_literal: true

# For each line of input, pretty-prints a syntax tree for that many seconds and at least once, and
# prints the time of the last call, as unparse.py does.
require "pp"
require "ripper"

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

tree = Ripper.sexp(File.read($LOAD_PATH.resolve_feature_path("timeout").last))
$stdout.sync = true
$stdin.each_line do |line|
  stop = now + Float(line)
  loop do
    start = now
    tree.pretty_inspect
    break puts now - start if now > stop
  end
end
