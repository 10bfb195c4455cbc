// Makes many short calls for some seconds, with young closures and much garbage. It keeps changing
// the shapes of its objects and compiling new code, so that the compilers stay busy too.
// test_node.py lists who calls whom.
import vm from "node:vm";

const kept = new Array(4096).fill(null);
let turn = 0;

class Point {
  constructor(x) {
    this.x = x;
    this.history = [x, x + 1];
  }

  norm() {
    return square(this.x) + 1;
  }
}

function square(x) {
  return (x * x) % 1009;
}

function makePoint(n) {
  const point = new Point(n);
  kept[(turn++ * 31) % kept.length] = point;
  return point.norm();
}

function descend(depth) {
  return depth === 0 ? makePoint(depth + turn) : descend(depth - 1) + 1;
}

function applyRed(callback) {
  return callback(1) + callback(2, "extra");
}

function applyBlue(callback) {
  return callback(3) + callback(4, "extra");
}

function red(n) {
  const redClosure = (k) => descend(k + (n % 3));
  return applyRed(redClosure);
}

function blue(n) {
  const blueClosure = (k) => makePoint(k + n);
  return applyBlue(blueClosure);
}

function order(values) {
  const bySquare = (a, b) => square(a) - square(b);
  return values.sort(bySquare)[0];
}

function findPattern(n) {
  return /(\d+)-(a|b)+c/.test(`${n}-abababababababababababc`) ? 1 : 0;
}

function reshape(object) {
  return object.value + red(object.value) + blue(object.value);
}

function mix(n) {
  let sum = 0;
  for (let i = 0; i < 60; i++) sum += reshape(n % 64 ? { value: i } : { [`k${n}`]: 1, value: i });
  return sum + order([n, 5, 3, 8, 1, 9, 2]) + findPattern(n);
}

function runFresh(n) {
  const source = `(function fresh(f) { let s = ${n}; for (let i = 0; i < 300; i++) s += f(i); })`;
  vm.runInThisContext(source, { filename: "fresh.js" })(blue);
}

async function round(n) {
  await null;
  for (let i = 0; i < 20; i++) mix(n * 20 + i);
  runFresh(n);
}

async function main(seconds) {
  console.log("ready");
  for (let n = 0; process.cpuUsage().user < seconds * 1e6; n++) await round(n);
  setTimeout(() => {}, 200); // a recorder that is behind can still read names meanwhile
}

main(Number(process.argv[2]));
