import type { Activity } from "../report/activity";
import { sameSpan, type Step } from "../report/detail";

export interface Chain {
  /** From an input, or from where the value is made, to the result, or to where the value is lost. */
  steps: Step[];
  own: Step;
}

export function chainOf(steps: Step[], activity: Activity): Chain | null {
  const own = steps[activity.step ?? -1];
  if (!own) return null;
  const follow = (link: "towardsInput" | "towardsResult") => {
    const found = new Set([own]);
    for (let next = steps[own[link] ?? -1]; next && !found.has(next); next = steps[next[link] ?? -1]) found.add(next);
    return [...found].slice(1);
  };
  const all = [...follow("towardsInput").reverse(), own, ...follow("towardsResult")];
  const isEcho = (step: Step, other?: Step) => step.text === other?.text && sameSpan(step.span, other.span);
  const isNews = (step: Step, at: number) => !isEcho(step, all[at - 1]) && !(all[at + 1] === own && isEcho(step, own));
  return { steps: all.filter((step, at) => step === own || isNews(step, at)), own };
}
