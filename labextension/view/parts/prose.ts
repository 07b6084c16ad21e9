import { type Child, h } from "./dom";

const ITEM = /^(\d+\.|-) +/;
const INDENT = /^ {4}/;

/** Text in which backticks mark code. */
export function inline(text: string): Child[] {
  return text.split(/`([^`\n]+)`/).flatMap((piece, index) => (index % 2 ? [h("code", {}, piece)] : cautions(piece)));
}

/** Picks out the words with which a guess or a risk is introduced. */
function cautions(text: string): Child[] {
  return text.split(/\b(Inference:|Risk:)/).map((piece, index) => (index % 2 ? h("strong", {}, piece) : piece));
}

/** Paragraphs, lists and indented code. */
export function prose(text: string): HTMLElement {
  const body = h("div", "ad-prose");
  for (const line of text.split("\n").filter((each) => each.trim())) {
    const last = body.lastElementChild;
    if (INDENT.test(line)) {
      const holder = last?.matches("ol, ul") ? last.lastElementChild! : body;
      if (holder.lastChild instanceof HTMLPreElement) holder.lastChild.append("\n", line.slice(4));
      else holder.append(h("pre", {}, line.slice(4)));
    } else if (ITEM.test(line)) {
      const tag = line.startsWith("-") ? "ul" : "ol";
      const list = last?.localName === tag ? last : body.appendChild(h(tag, { start: parseInt(line) || null }));
      list.append(h("li", {}, ...inline(line.replace(ITEM, ""))));
    } else {
      body.append(h("p", {}, ...inline(line)));
    }
  }
  return body;
}

export function notice(text: string): HTMLElement {
  return h("div", { class: "ad-notice", role: "alert" }, ...inline(text));
}
