// What the page says around the views of the chosen event: the header, a notice, and the legend.

import { byId, element, fill, span, swatch } from "./dom.js";
import { formatNumber, formatPercent, formatTime, formatWeight, plural } from "./format.js";
import { GREW, kindColour, KINDS, SHRANK } from "./palette.js";
import { beforeAndAfter, changeTag } from "./phrases.js";
import { isHeap, KIND } from "./profile.js";
/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */

export class StatusView {
  #key = "";

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    const { base, processes, recording } = app.profile;
    const earlier = base && (base.target === recording.target ? "an earlier run" : base.target);
    const isOneById = !base && processes.length === 1 && /^process \d+$/.test(recording.target);
    const command = isOneById && span("quiet", ` ${processes[0].command}`);
    fill(
      byId("target"),
      recording.target,
      command,
      earlier && span("quiet", ` compared with ${earlier}`),
    );
    byId("target").title = recording.target;
    document.body.classList.toggle("compared", !!base);
  }

  draw() {
    const { palette, sums } = this.app;
    const key = [sums.key, palette.isDark].join();
    if (key === this.#key) return;
    this.#key = key;
    this.#drawFacts();
    this.#drawTrust();
    fill(byId("notice"), this.#notice());
    this.#drawFooter();
  }

  #drawFacts() {
    const { events, recording } = this.app.profile;
    const { event } = this.app.sums;
    const amounts = isHeap(event)
      ? events
          .filter(isHeap)
          .map((each) => `${formatWeight(each.weight, each)} ${each.name.replace("heap-", "")}`)
      : [plural(event.samples, "sample")];
    fill(
      byId("facts"),
      [recording.wallNs && formatTime(recording.wallNs), ...amounts].filter(Boolean).join(" · "),
    );
  }

  #drawTrust() {
    const { base, events, recording } = this.app.profile;
    const { caveats } = this.app.sums.event;
    const warnings = [...recording.warnings, ...(base?.warnings ?? [])];
    const concerns = [
      caveats.length > 0 && plural(caveats.length, "caveat"),
      warnings.length > 0 && plural(warnings.length, "warning"),
    ].filter(Boolean);
    const isAllSound = events.every((event) => event.caveats.length === 0);
    byId("trust").className = concerns.length > 0 ? "worrying" : "sound";
    fill(
      byId("trust"),
      concerns.join(", ") || (isAllSound ? "Sound profile" : "Sound for this event"),
    );
  }

  /** @returns {Child[]} */
  #notice() {
    const { arcs, labels } = this.app.profile;
    const { event, whole } = this.app.sums;
    const code = (/** @type {string} */ text) => element("code", {}, text);
    if (event.samples === 0 && whole.baseSamples === 0)
      return [`There are no samples of ${event.name}.`];
    if (whole.samples + whole.baseSamples === 0) return ["No samples pass the filters."];
    if (!event.quality.hasStacks && arcs.length > 0)
      return [
        "This session has OProfile's call graph, which keeps who called whom but not whole stacks. " +
          "So functions are grouped by process and image. Select one for its callers and callees.",
      ];
    if (!event.quality.hasStacks && event.samples > 0)
      return [
        `The samples of ${event.name} have no stacks, so functions are grouped by process and image. `,
        "To see who calls them, record with ",
        code("operf -g"),
        ".",
      ];
    if (labels.some(({ isUncompared }) => isUncompared))
      return [
        "Inlined functions are shown as they are now, and not compared, as the earlier build is " +
          "gone or has no lines. To keep a build, run ",
        code("oparchive"),
        " before replacing it.",
      ];
    return [];
  }

  #drawFooter() {
    const { palette, profile, sums } = this.app;
    const { event, whole } = sums;
    /** @type {(colour: string, name: string, figure?: string) => HTMLElement} */
    const key = (colour, name, figure) =>
      span("key", swatch("dot", colour), name, span("figure", figure));
    const changes = [
      key(GREW, "More"),
      key(SHRANK, "Less"),
      key(palette.plain.fill, "Within error"),
    ];
    const kinds = KINDS.map(({ name }, kind) => {
      const weight = sums.kindWeights[kind];
      if (kind === KIND.waiting && !event.isWall) name = "Idle";
      return weight > 0 && key(kindColour(kind), name, formatPercent(weight, whole.weight));
    });
    fill(byId("legend"), profile.base ? changes : kinds);
    fill(
      byId("shown"),
      profile.base
        ? [changeTag(whole, sums), ` · ${beforeAndAfter(whole, sums)}`]
        : `${formatNumber(whole, event)} · ${formatWeight(whole.weight, event)}`,
    );
  }
}
