// Parks the main thread and a worker under functions of many kinds, after running through them as
// often as the argument says. Each thread first prints its stack as V8 has it, as a line of JSON.
import { writeSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Worker, isMainThread, workerData } from "node:worker_threads";

const cell = new Int32Array(new SharedArrayBuffer(4));
Error.stackTraceLimit = 100;

function describe(site) {
  const file = site.getScriptNameOrSourceURL();
  return {
    name: site.getFunctionName() ?? "(anonymous)",
    file: file?.startsWith("file:") ? fileURLToPath(file) : file,
  };
}

function print(error) {
  Error.prepareStackTrace = (_, sites) => sites.filter((site) => !site.isAsync()).map(describe);
  writeSync(1, JSON.stringify(error.stack.reverse()) + "\n");
}

// The last turn takes the same branches as the others, so that optimised code stays in use.
function park(turn) {
  const error = new Error();
  turn.reports.forEach((report) => report(error));
  Atomics.wait(cell, 0, 0, turn.ms);
}

class Gate {
  constructor(turn) {
    this.turn = turn;
    this.result = this.open;
  }

  get open() {
    return this.#pass();
  }

  #pass() {
    return park(this.turn);
  }
}

const table = {};
let current;

class Holder {
  gate = new Gate(current);
}

table.inferred = function (turn) {
  current = turn;
  return class Once {
    static holder = new Holder();
  };
};

function größe_δ(turn) {
  return Array.from([turn], (item) => table.inferred(item));
}

// So many variables are captured here that V8 keeps their names in a table of their own.
const names = Array.from({ length: 80 }, (_, index) => `v${index}`).join();
const crowded = (0, eval)(`(function crowded(next, turn) {
  let ${names};
  return (() => [${names}]).length + next(turn).length;
})
//# sourceURL=crowded.js`);

function* generate(turn) {
  const captured = turn;
  yield (() => crowded(größe_δ, captured))();
}

function visit(turn) {
  return generate(turn).next();
}

async function start(turns) {
  await null;
  for (let i = 0; i < turns; i++) visit({ reports: [() => 0, () => 1], ms: 0 });
  visit({ reports: [print], ms: 1e6 });
}

if (isMainThread) {
  const turns = Number(process.argv[2]);
  new Worker(new URL(import.meta.url), { workerData: turns }).on("online", () => start(turns));
} else {
  start(workerData);
}
