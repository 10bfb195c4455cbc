// What a search matches, and how much of the profile that is.

import { ROLE } from "./profile.js";
import { noAmount } from "./sums.js";
/** @import { Amount, Sums } from "./sums.js" */

/** @typedef {{ labels: Uint8Array, amount: Amount }} Matches */

/**
 * Text matches anywhere in a name, whatever its case. Between slashes it is a regular expression.
 * @type {(search: string) => (name: string) => boolean}
 */
function matcherFor(search) {
  if (/^\/.+\/$/.test(search)) {
    try {
      const pattern = new RegExp(search.slice(1, -1), "i");
      return (name) => pattern.test(name);
    } catch {
      // It is no expression, so it is text.
    }
  }
  const wanted = search.toLowerCase();
  return (name) => name.toLowerCase().includes(wanted);
}

/**
 * The amount is that of the samples with a match anywhere on their stack, each counted once.
 * @type {(sums: Sums, search: string, hasInlined: boolean) => Matches}
 */
export function findMatches(sums, search, hasInlined) {
  const matches = matcherFor(search);
  const labels = Uint8Array.from(sums.profile.labels, ({ id, name, role }) =>
    Number(id > 0 && (hasInlined || role !== ROLE.inlined) && matches(name)),
  );
  const { label, end } = sums.profile.nodes;
  const amount = noAmount();
  for (let node = 1; node < end.length; node = labels[label[node]] ? end[node] : node + 1)
    if (labels[label[node]]) sums.addTotal(amount, node);
  return { labels, amount };
}
