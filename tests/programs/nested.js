// Spends the seconds given in main > outer > middle > inner. So do nested.py and Nested.java.

function inner(turns) {
  let value = 1;
  for (let turn = 0; turn < turns; turn++) value = (Math.imul(value, value) + turn) | 0;
  return value;
}

function middle(turns) {
  return inner(turns) ^ 1;
}

function outer(turns) {
  return middle(turns) ^ 1;
}

function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

function main(seconds) {
  for (let i = 0; i < 10000; i++) outer(10);
  console.log("ready");
  const end = cpuSeconds() + seconds;
  while (cpuSeconds() < end) outer(500000);
}

main(Number(process.argv[2]));
