import { plural } from "../format";
import { INDENTED, isNoise, LABEL } from "../ir/rows";
import type { Listing } from "../report/schema";
import type { Stage } from "../report/stage";
import { STATES } from "./calls";
import type { Drawing, GraphEdge, GraphNode } from "./layout";

export interface Block {
  name: string;
  start: number;
  end: number;
}

const TARGET = /label %("[^"]*"|[-\w$.]+)/g;
/** Laying out more than this takes seconds. */
export const MOST_BLOCKS = 80;

export function blocksOf(stage: Stage, listing: Listing, showNoise: boolean): Block[] {
  const blocks: Block[] = [];
  for (let row = listing.start; row < listing.end; row++) {
    const line = stage.lines[row];
    const name = LABEL.exec(line)?.[1] ?? (!blocks.length && INDENTED.test(line) ? "(entry)" : undefined);
    if (name !== undefined) blocks.push({ name, start: row, end: row });
    if (blocks.length) blocks.at(-1)!.end = row + 1;
  }
  return blocks.filter((block, index) => showNoise || !index || !isNoise(stage, block.start));
}

export function flowDrawing(stage: Stage, blocks: Block[], failingRows: number[]): Drawing {
  const names = new Set(blocks.map((block) => block.name));
  const edges = blocks.flatMap((block): GraphEdge[] => {
    const text = stage.lines.slice(block.start, block.end).join("\n");
    const targets = [...new Set([...text.matchAll(TARGET)].map((match) => match[1]))];
    const shown = targets.filter((name) => names.has(name));
    const isChoice = shown.length === 2 && /^\s+br i1 /m.test(text);
    return shown.map((to, index) => ({ from: block.name, to, kind: "plain", label: isChoice ? "TF"[index] : "" }));
  });
  return { nodes: blocks.map((block) => describe(stage, block, failingRows)), edges };
}

function instructionRows(stage: Stage, { start, end }: Block): number[] {
  return Array.from({ length: end - start }, (_, at) => start + at).filter((row) => INDENTED.test(stage.lines[row]));
}

function describe(stage: Stage, block: Block, failingRows: number[]): GraphNode {
  const rows = instructionRows(stage, block).filter((row) => !isNoise(stage, row));
  const notes = rows.map((row) => stage.notes.get(row));
  const file = notes.find((note) => note?.span)?.span?.file;
  const lines = notes.flatMap((note) => (note?.span && note.span.file === file ? [note.span.line] : []));
  const ends = [...new Set([lines.sort((a, b) => a - b)[0], lines.at(-1)])];
  const caption = lines.length ? `line${ends.length > 1 ? "s" : ""} ${ends.join("–")}` : "";
  const isFailing = failingRows.some((row) => block.start <= row && row < block.end);
  const isConstant = notes.some((note) => note?.activity) && !notes.some((note) => note?.activity?.active);
  const state = isFailing ? "failing" : isConstant ? "constant" : "active";
  const label = block.name.replaceAll('"', "");
  return {
    id: block.name,
    label,
    glyph: isFailing || notes.some((note) => note?.activity) ? STATES[state].glyph : "·",
    caption,
    description: `${label}: ${plural(rows.length, "instruction")}`,
    data: { block: label, blockState: state },
    badge: "",
  };
}
