// Names, cut down to what tells functions apart.

/** @type {(path: string) => string} */
export const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

/**
 * A C++ name without its return type, template arguments and parameters. Others stay as they are.
 * @param {string} name
 */
export function shortenCompiled(name) {
  if (name.startsWith("<") || !/::|[)>]( const)?( \[clone [^\]]*\])*$/.test(name)) return name;

  let depth = 0;
  let short = "";
  const named = name.replace(/\(anonymous namespace\)::|\[abi:\w+\]/g, "");
  for (const [token] of named.matchAll(/\boperator(\(\)|[-<=>]+)|->|\w+|[^]/g)) {
    if (token === "<" || token === "(") depth++;
    else if (token === ">" || token === ")") depth--;
    else if (depth === 0) short += token;
  }
  short = short.replace(/ +\[clone ([^\]]*)\]/g, "$1").replace(/( const\b| &+)+(?=$|::|\.)/g, "");
  short = short.trimEnd();
  const operator = short.search(/\boperator\b/);
  const start = short.lastIndexOf(" ", operator < 0 ? short.length : operator) + 1;
  return depth === 0 && start < short.length ? short.slice(start) : name;
}

/**
 * A Java method without its types, or a script's function without the directory of its file.
 * @param {string} name
 */
export function shortenGenerated(name) {
  const method = /^\S+ ([^\s(]+\.[^\s(]+)\([^(]*\)$/.exec(name);
  return method ? method[1] : name.replace(/([ :])(file:)?\/(\S*\/)?/, "$1");
}

/**
 * Splits a short name after each namespace, package or class: "a::", "B::", "f".
 * @type {(name: string) => string[]}
 */
export function splitScopes(name) {
  if (/^[\w$]+(\.[a-zA-Z_$<][\w$>]*){2,}$/.test(name)) return name.split(/(?<=\.)/);
  return /^\w+::(?!.*[ <])/.test(name) && !name.startsWith("py::") ? name.split(/(?<=::)/) : [name];
}
