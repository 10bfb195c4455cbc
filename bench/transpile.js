// Keeps the TypeScript compiler busy with the viewer's source, until it is killed.

import { readdirSync, readFileSync } from "node:fs";
import typescript from "typescript";

const folder = new URL("../web/", import.meta.url);
const sources = readdirSync(folder)
  .filter((name) => name.endsWith(".js"))
  .map((name) => readFileSync(new URL(name, folder), "utf8"));
for (;;) {
  for (const source of sources) typescript.transpileModule(source, {});
}
