// Spends three quarters of its time in `heavy` and a quarter in `light`, for some seconds of CPU.
// Then it prints how long each took in each round, by its own clock.
function heavy(turns) {
  let value = 1;
  for (let i = 0; i < turns; i++) value = (Math.imul(value, value) + i) | 0; // heavy
  return value;
}

function light(turns) {
  let value = 1;
  for (let i = 0; i < turns; i++) value = (Math.imul(value, value) + i) | 0; // light
  return value;
}

function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

// The results are kept, so that no compiler leaves the work out.
globalThis.sink = 0;

function main(seconds, turns) {
  const rounds = [];
  for (let left = seconds; left > 0; ) {
    const start = cpuSeconds();
    globalThis.sink += heavy(3 * turns);
    const middle = cpuSeconds();
    globalThis.sink += light(turns);
    const end = cpuSeconds();
    rounds.push([middle - start, end - middle]);
    left -= end - start;
  }
  return rounds;
}

const rounds = main(Number(process.argv[2]), Number(process.argv[3]));
console.log(rounds.map((times) => times.join(" ")).join("\n"));
