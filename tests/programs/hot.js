// Divides its time between a loop and V8's own JSON.stringify.
const data = Array.from({ length: 200 }, (_, index) => ({ index, text: "x".repeat(20) }));

function compute(turns) {
  let value = 1;
  for (let i = 0; i < turns; i++) value = (Math.imul(value, value) + i) | 0; // loop
  return value;
}

function serialize() {
  return JSON.stringify(data).length;
}

for (let i = 0; i < 20000; i++) compute(10);
for (let left = Number(process.argv[2]) * 1e3; left > 0; ) {
  const start = performance.now();
  for (let i = 0; i < 20; i++) compute(40000 + serialize());
  left -= Math.min(performance.now() - start, 5); // more was a wait for a CPU
}
