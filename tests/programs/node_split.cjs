// Spends three quarters of its time in `heavy` and a quarter in `light`, for some seconds of CPU.
// Then it prints the share of `heavy` by its own clock.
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

let sink = 0;

function main(seconds, turns) {
  let inHeavy = 0;
  let inLight = 0;
  while (inHeavy + inLight < seconds) {
    const start = cpuSeconds();
    sink += heavy(3 * turns);
    const middle = cpuSeconds();
    sink += light(turns);
    inHeavy += middle - start;
    inLight += cpuSeconds() - middle;
  }
  return inHeavy / (inHeavy + inLight);
}

console.log(main(Number(process.argv[2]), Number(process.argv[3])), sink !== 0);
