// Divides some seconds between a regular expression, WebAssembly and V8's own JSON.stringify.

// (func (export "spin") (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) 1)))))
const bytes = Buffer.from(
  "0061736d01000000" + // the header
    "01050160017f00" + // the type
    "03020100" + // the function
    "070801047370696e0000" + // the export
    "0a10010e000340200041016b22000d000b0b", // the code
  "hex",
);
const { spin } = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;
const text = "ab".repeat(20000);
const data = Array.from({ length: 1000 }, (_, index) => ({ index, text: "x".repeat(20) }));

function match() {
  return /^(?:a|b)*c/.test(text) || text.replace(/(?:ab){9}/g, "").length;
}

function assemble() {
  spin(500000);
}

function serialize() {
  return JSON.stringify(data).length;
}

function repeat(work, seconds) {
  const end = process.cpuUsage().user + seconds * 1e6;
  while (process.cpuUsage().user < end) work();
}

for (const work of [match, assemble, serialize]) repeat(work, Number(process.argv[2]) / 3);
