// Just enough colour to make code readable. It looks at one line, and knows no language well.

import { span } from "./dom.js";

const KEYWORDS =
  "break|case|catch|class|const|continue|def|default|do|else|enum|fn|for|func|function|goto|if|" +
  "impl|inline|let|loop|match|mut|new|pub|return|static|struct|switch|template|throw|try|" +
  "typedef|typename|var|while";

const TOKENS = new RegExp(
  [
    /(?<comment>\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*(?:\/|\s.*|$))/.source,
    /(?<literal>"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)'|\b\d[\w.]*)/.source,
    `(?<keyword>^\\s*#\\s*\\w+|\\b(?:${KEYWORDS})\\b)`,
    /\w+|[^]/.source,
  ].join("|"),
  "g",
);

/** @param {string} line */
export function highlightSource(line) {
  /** @type {(Node | string)[]} */
  const pieces = [""];
  for (const { 0: text, groups } of line.matchAll(TOKENS)) {
    const kind = ["comment", "literal", "keyword"].find((name) => groups?.[name]);
    if (kind) pieces.push(span(kind, text), "");
    else pieces[pieces.length - 1] += text;
  }
  return pieces;
}

/** @param {string} instruction as objdump prints it */
export function highlightAssembly(instruction) {
  const [, mnemonic, operands, target] = /^(\S*)([^<]*)([^]*)$/.exec(instruction) ?? [];
  return [span("keyword", mnemonic), operands, span("comment", target)];
}
