import { type Child, h } from "./dom";

/** Pygments' short token names, by longest prefix, and the style of each. */
const STYLES = new Map([
  ["kt", "type"],
  ["k", "keyword"],
  ["ow", "keyword"],
  ["o", "operator"],
  ["nf", "definition"],
  ["nc", "definition"],
  ["vg", "definition"],
  ["nb", "builtin"],
  ["nv", "variable"],
  ["nd", "meta"],
  ["nl", "meta"],
  ["cp", "meta"],
  ["c", "comment"],
  ["s", "string"],
  ["m", "number"],
]);

const NAME = String.raw`(?:"[^"]*"|[-\w$.]+)`;
const IR_SHAPES: [kind: string, pattern: string][] = [
  ["c", ";.*"],
  ["nl", `^${NAME}:`],
  ["nv", `%${NAME}`],
  ["vg", `@${NAME}`],
  ["c", String.raw`[!#][\w.]+`],
  ["s", 'c?"[^"]*"'],
  ["m", String.raw`0x\w+|-?\d[\d.]*(?:e[-+]?\d+)?`],
  ["", String.raw`\w+`],
];
const IR_TOKEN = new RegExp(IR_SHAPES.map(([, pattern]) => `(${pattern})`).join("|"), "g");
/** Metadata, attribute groups and string attributes. */
const ATTACHMENTS = /,? ![a-zA-Z][\w.]* !\d+| #\d+\b| "[\w-]+"="[^"]*"/g;
const LONGEST_LINE = 2000;

function token(kind: string, text: string): Child {
  const style = STYLES.get(kind.slice(0, 2)) ?? STYLES.get(kind.slice(0, 1));
  return style ? h("span", `ad-token-${style}`, text) : text;
}

export function sourceTokens(tokens: string[]): Child[] {
  return tokens.slice(0, LONGEST_LINE).map((text, index) => (index % 2 ? token(tokens[index - 1], text) : null));
}

/** Bare words take the class that Pygments gave them. Every other token shows its class by its shape. */
export function irTokens(line: string, vocabulary: Map<string, string>): Child[] {
  const text = line.slice(0, LONGEST_LINE);
  const pieces: Child[] = [];
  let end = 0;
  for (const match of text.matchAll(IR_TOKEN)) {
    const [kind] = IR_SHAPES[match.findIndex((group, index) => index > 0 && group !== undefined) - 1];
    pieces.push(text.slice(end, match.index), token(kind || (vocabulary.get(match[0]) ?? ""), match[0]));
    end = match.index + match[0].length;
  }
  return [...pieces, text.slice(end), line.length > LONGEST_LINE && "…"];
}

export function withoutMetadata(line: string): string {
  return line.replace(ATTACHMENTS, "");
}

/** A source line and the instructions made from it share one of these tints. */
export function tintOf(line: number): string {
  return `ad-tint-${Math.abs(line) % 6}`;
}
