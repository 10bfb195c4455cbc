// What the page says around the views of the chosen event: the header, a notice, and the legend.

import { byId, fill, span, swatch } from "./dom.js";
import { formatNumber, formatPercent, formatTime, formatWeight, plural } from "./format.js";
import { noticeFor } from "./notice.js";
import { GREW, kindColour, KINDS, SHRANK } from "./palette.js";
import { beforeAndAfter, changeTag } from "./phrases.js";
import { isHeap, KIND } from "./profile.js";
/** @import { App } from "./app.js" */

export class StatusView {
  #key = "";

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    const { base, processes, recording } = app.profile;
    const earlier = base && (base.target === recording.target ? "an earlier run" : base.target);
    const isOneById = !base && processes.length === 1 && /^process \d+$/.test(recording.target);
    const command = isOneById && span("quiet", ` ${processes[0].command}`);
    const more =
      recording.runs > 1 && span("quiet", ` and ${plural(recording.runs - 1, "more recording")}`);
    fill(
      byId("target"),
      recording.target,
      more,
      command,
      earlier && span("quiet", ` compared with ${earlier}`),
    );
    byId("target").title = recording.target;
    document.body.classList.toggle("compared", !!base);
  }

  draw() {
    const { matches, palette, sums } = this.app;
    const key = [sums.key, matches?.key, palette.isDark].join();
    if (key === this.#key) return;
    this.#key = key;
    this.#drawFacts();
    this.#drawTrust();
    fill(byId("notice"), noticeFor(this.app));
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
