// How far a recording can be trusted.

import { formatCount, formatPercent, plural } from "./format.js";
/** @import { Finding, Recording } from "./profile.js" */

/**
 * @typedef {object} Check
 * @property {string} id
 * @property {string} title
 * @property {boolean} isWorrying
 * @property {string} figure
 * @property {string} verdict
 * @property {{ what: string, remedy: string }[]} advice
 */

const FEW_SAMPLES = 300;
const WORRYING_PART = 0.05;

/** @type {(findings: Finding[], describe: (finding: Finding) => string) => Check["advice"]} */
const adviceOn = (findings, describe) =>
  [...findings]
    .sort((a, b) => b.count - a.count)
    .map((finding) => ({ what: describe(finding), remedy: finding.remedy }));

/** @type {(recording: Recording) => Check} */
function checkSamples({ samples, loaded, lost, losses }) {
  const advice = adviceOn(losses, ({ count, cause }) => `${formatCount(count)} ${cause}`);
  if (samples < FEW_SAMPLES) {
    const remedy = "record for longer, or sample more often with operf -F";
    advice.push({ what: `Only ${plural(samples, "sample")}, so shares are rough`, remedy });
  }
  return {
    id: "losses",
    title: "Samples kept",
    isWorrying: advice.length > 0,
    figure: formatPercent(loaded, loaded + lost),
    verdict: lost > 0 ? `${plural(lost, "sample")} lost` : "None was lost",
    advice,
  };
}

/** @type {(recording: Recording) => Check} */
function checkStacks({ hasStacks, cuts, harmlessCuts, samples }) {
  const cut = cuts.reduce((sum, { count }) => sum + count, 0);
  const none = { what: "Callers were not recorded", remedy: "record with operf -g" };
  return {
    id: "stacks",
    title: "Whole stacks",
    isWorrying: !hasStacks || cut - harmlessCuts > samples * WORRYING_PART,
    figure: hasStacks ? formatPercent(samples - cut, samples) : "None",
    verdict: !hasStacks ? "No stacks" : cut > 0 ? `${plural(cut, "stack")} cut` : "None was cut",
    advice: hasStacks
      ? adviceOn(cuts, ({ count, cause }) => `${plural(count, "stack")}: ${cause}`)
      : [none],
  };
}

/** @type {(recording: Recording) => Check} */
function checkNames({ nameless, unnamed, samples }) {
  return {
    id: "names",
    title: "Samples in named code",
    isWorrying: unnamed > samples * WORRYING_PART,
    figure: formatPercent(samples - unnamed, samples),
    verdict:
      nameless.length > 0
        ? `Symbols missing in ${plural(nameless.length, "image")}`
        : "Every frame has a name",
    advice: adviceOn(nameless, ({ count, cause }) => `${cause}, in ${plural(count, "stack")}`),
  };
}

/** @type {(recording: Recording) => Check[]} */
export const checksOf = (recording) =>
  [checkSamples, checkStacks, checkNames].map((check) => check(recording));
