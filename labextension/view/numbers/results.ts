import { results, valueFacts, valueText } from "../format";
import { type Child, h } from "../parts/dom";
import { inline } from "../parts/prose";
import type { Summary } from "../report/schema";

const MOST_ROWS = 40;

export function resultsTable(summary: Summary): HTMLElement | null {
  const all = results(summary);
  const rows = all.slice(0, MOST_ROWS).map(([label, value]) => {
    const facts = valueFacts(value);
    return row(label, h("code", {}, ...flagged(valueText(value))), facts && h("span", "ad-dim", ` ${facts}`));
  });
  if (all.length > MOST_ROWS) rows.push(row("…", `${all.length - MOST_ROWS} more inputs`));
  if (summary.check) {
    const { verdict, summary: text } = summary.check;
    rows.push(row("check", h("span", { class: "ad-check", "data-verdict": verdict }, ...inline(text))));
  }
  return rows.length ? h("dl", "ad-results", ...rows) : null;
}

function row(label: string, ...content: Child[]): HTMLElement {
  return h("div", {}, h("dt", {}, label), h("dd", {}, ...content));
}

/** Picks out what is not finite. */
export function flagged(text: string): Child[] {
  return text.split(/(NaN\/∞|NaN|-?Infinity|-?∞)/).map((piece, index) => (index % 2 ? h("b", "ad-bad", piece) : piece));
}
